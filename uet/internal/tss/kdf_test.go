package tss

import (
	"encoding/hex"
	"net/netip"
	"testing"
)

// labelClientServer is for a mode that we lack, whose vectors still test derive.
const labelClientServer label = "U2"

func unhex(t *testing.T, digits string) []byte {
	t.Helper()
	b, err := hex.DecodeString(digits)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// The values are those published with the consortium's reference provider.
func TestPublishedKeyDerivations(t *testing.T) {
	mac := newCMAC(newAES([keyLen]byte(unhex(t, "34448a064292601b11a0978f56a2d34cf3fc35ede1a6bc04f8db3e5243a2b0ca"))))
	for _, c := range []struct {
		use                  label
		rekey                uint32
		address, key, ivMask string
	}{
		{labelCluster, 0x74e5, "192.168.42.1", "151b4ddb30112971ddeff3213000ee74d8f18aac2135601f1e5215e505fed449", "a7c6992c26b0bd5dd5c20e0c"},
		{labelCluster, 0x74e5, "2001:cb0::fc0:0:0:abc", "55d1ee8647bd53fad0e5325795af18e7559b7d42a895edf70f9c170341e8f767", ""},
		{labelClientServer, 0, "192.168.42.1", "245e67ab286218530edd53c26ea9ec33c96b35192d0a0eb54d08be281c5d304b", ""},
	} {
		key, ivMask := derive(mac, c.use, 0x1dc0, c.rekey, netip.MustParseAddr(c.address).AsSlice())
		if got := hex.EncodeToString(key[:]); got != c.key {
			t.Errorf("%s %s: key %s, want %s", c.use, c.address, got, c.key)
		}
		if got := hex.EncodeToString(ivMask[:]); c.ivMask != "" && got != c.ivMask {
			t.Errorf("%s %s: IV mask %s, want %s", c.use, c.address, got, c.ivMask)
		}
	}
}

// The derivations above end on a whole block, so the examples of SP 800-38B check the padding.
func TestCMAC(t *testing.T) {
	mac := newCMAC(newAES([keyLen]byte(unhex(t, "603deb1015ca71be2b73aef0857d77811f352c073b6108d72d9810a30914dff4"))))
	text := unhex(t, "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e5130c81c46a35ce411")
	for length, want := range map[int]string{
		0:  "028962f61b7bf89efc6b551f4667d983",
		16: "28a7023f452e8f82bd4bf28d8c37c35c",
		40: "aaf3d8f1de5640c232f5b169b9c911e6",
	} {
		var sum [16]byte
		if mac.sum(sum[:], text[:length]); hex.EncodeToString(sum[:]) != want {
			t.Errorf("%d bytes: %x, want %s", length, sum, want)
		}
	}
}
