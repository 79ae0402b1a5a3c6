package inet

import (
	"cmp"
	"encoding/binary"
	"net/netip"
)

// Path is the addresses that take a packet to one peer. Src and Dst are of one family.
type Path struct {
	SrcMAC, DstMAC MAC
	Tag            Tag
	Src, Dst       netip.Addr
}

// Datagram is the fields of the IP and UDP headers that vary along one Path.
type Datagram struct {
	SrcPort, DstPort uint16
	DSCP             DSCP
	ECN              ECN
}

// IPOffset returns where the IP header starts in a frame on this path.
func (p *Path) IPOffset() int { return p.Tag.HeaderLen() }

// IPPayloadOffset returns where the IP header ends in a frame on this path.
func (p *Path) IPPayloadOffset() int { return p.IPOffset() + HeaderLen(p.Src) }

// UDPPayloadOffset returns where a datagram's payload starts in a frame on this path.
func (p *Path) UDPPayloadOffset() int { return p.IPPayloadOffset() + UDPLen }

// SourceOffset returns where the source address starts within the IP header.
func (p *Path) SourceOffset() int {
	if p.Src.Is4() {
		return 12
	}
	return 8
}

// ICMP returns the control protocol of the path's family.
func (p *Path) ICMP() Protocol {
	if p.Src.Is4() {
		return ICMP
	}
	return ICMPv6
}

// PutEthernet writes the Ethernet header with the path's tag, and returns the rest of frame.
func (p *Path) PutEthernet(frame []byte, t EtherType) (payload []byte) {
	if p.Tag == 0 {
		PutEthernet(frame, p.DstMAC, p.SrcMAC, t)
		return frame[EthernetLen:]
	}
	PutEthernet(frame, p.DstMAC, p.SrcMAC, TypeVLAN)
	binary.BigEndian.PutUint32(frame[EthernetLen:], uint32(p.Tag)<<16|uint32(t))
	return frame[EthernetLen+TagLen:]
}

// PutIP writes the Ethernet and IP headers of a packet that fills frame.
func (p *Path) PutIP(frame []byte, protocol Protocol, dscp DSCP, ecn ECN) {
	class := byte(dscp)<<2 | byte(ecn)
	if !p.Src.Is4() {
		ip := p.PutEthernet(frame, TypeIPv6)
		binary.BigEndian.PutUint32(ip, 6<<28|uint32(class)<<20) // no flow label: the UDP source port spreads flows
		binary.BigEndian.PutUint16(ip[4:], uint16(len(ip)-IPv6Len))
		ip[6], ip[7] = byte(protocol), defaultTTL
		*(*[16]byte)(ip[8:]), *(*[16]byte)(ip[24:]) = p.Src.As16(), p.Dst.As16()
		return
	}
	packet := p.PutEthernet(frame, TypeIPv4)
	ip := (*[IPv4Len]byte)(packet)
	src, dst := word(p.Src.As4()), word(p.Dst.As4())
	first := (4<<4|IPv4Len/4)<<24 | uint32(class)<<16 | uint32(uint16(len(packet)))
	third := defaultTTL<<24 | uint32(protocol)<<16
	sum := uint64(first) + dontFragment + uint64(third) + uint64(src) + uint64(dst)
	binary.BigEndian.PutUint32(ip[0:], first)
	binary.BigEndian.PutUint32(ip[4:], dontFragment) // never fragmented, so the ID may be 0
	binary.BigEndian.PutUint32(ip[8:], third|uint32(fold(sum)))
	binary.BigEndian.PutUint32(ip[12:], src)
	binary.BigEndian.PutUint32(ip[16:], dst)
}

func word(b [4]byte) uint32 { return binary.BigEndian.Uint32(b[:]) }

// PutUDP writes the headers of a datagram that fills frame, with no UDP checksum.
func (p *Path) PutUDP(frame []byte, d Datagram) {
	p.PutIP(frame, UDP, d.DSCP, d.ECN)
	udp := frame[p.IPPayloadOffset():]
	binary.BigEndian.PutUint64(udp, uint64(d.SrcPort)<<48|uint64(d.DstPort)<<32|uint64(uint16(len(udp)))<<16)
}

// SumUDP adds the checksum to a datagram that PutUDP has finished. IPv6 demands
// one of every protocol whose own standard does not excuse it.
func (p *Path) SumUDP(frame []byte) {
	udp := frame[p.IPPayloadOffset():]
	binary.BigEndian.PutUint16(udp[6:], cmp.Or(p.Checksum(UDP, udp), 0xffff)) // zero would mean none
}
