package tss

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/subtle"
	"encoding/binary"
)

const (
	keyLen = 32
	ivLen  = 12
)

// label separates the uses of a domain key.
type label string

const (
	labelCluster     label = "U1"
	labelFingerprint label = "taprdma SDI"
)

// derive is the SP 800-108 counter-mode KDF. The source is an SSI, an IPv4 address or an IPv6 address.
func derive(mac *cmac, use label, epoch uint16, rekey uint32, source []byte) (key [keyLen]byte, ivMask [ivLen]byte) {
	input := make([]byte, 1, 48) // the first byte numbers the block
	input = append(append(input, use...), 0)
	if len(source) > 4 {
		input = append(input, 0, 0, 0, 0)
	}
	input = binary.BigEndian.AppendUint16(input, epoch)
	input = binary.BigEndian.AppendUint32(input, rekey)
	input = append(input, source...)
	input = binary.BigEndian.AppendUint16(input, 8*(keyLen+ivLen))

	out := make([]byte, 3*aes.BlockSize)
	for i := range 3 {
		input[0] = byte(i + 1)
		mac.sum(out[i*aes.BlockSize:][:aes.BlockSize], input)
	}
	return [keyLen]byte(out), [ivLen]byte(out[keyLen:])
}

// cmac is AES-CMAC (SP 800-38B), which the standard library does not export. It is safe for concurrent use.
type cmac struct {
	block         cipher.Block
	whole, padded [aes.BlockSize]byte // the subkeys for a last block of each kind
}

func newCMAC(block cipher.Block) *cmac {
	m := &cmac{block: block}
	block.Encrypt(m.whole[:], m.whole[:])
	m.whole = double(m.whole)
	m.padded = double(m.whole)
	return m
}

// double multiplies by x in GF(2^128), in constant time.
func double(b [aes.BlockSize]byte) [aes.BlockSize]byte {
	high, low := binary.BigEndian.Uint64(b[:]), binary.BigEndian.Uint64(b[8:])
	binary.BigEndian.PutUint64(b[:], high<<1|low>>63)
	binary.BigEndian.PutUint64(b[8:], low<<1^high>>63*0x87)
	return b
}

// sum writes the MAC of message to out, which is one block long.
func (m *cmac) sum(out, message []byte) {
	clear(out)
	for ; len(message) > aes.BlockSize; message = message[aes.BlockSize:] {
		subtle.XORBytes(out, out, message)
		m.block.Encrypt(out, out)
	}
	subtle.XORBytes(out, out, message)
	subkey := m.whole[:]
	if len(message) < aes.BlockSize {
		out[len(message)] ^= 0x80
		subkey = m.padded[:]
	}
	subtle.XORBytes(out, out, subkey)
	m.block.Encrypt(out, out)
}
