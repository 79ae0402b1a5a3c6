package tss

import (
	"crypto/cipher"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/taprdma/taprdma/internal/lines"
)

const wantKey = "want a line of 64 hexadecimal digits, such as `openssl rand -hex 32` prints"

// Keys holds one or two domain keys: the first seals, both open. It is safe for concurrent use.
//
// No key ever prints: fmt shows what is behind an atomic.Pointer as an address, whatever the verb and whatever
// type is defined over this one.
type Keys struct {
	list atomic.Pointer[[]*domainKey]
}

// domainKey is immutable.
type domainKey struct {
	sdi sdi
	mac *cmac
}

// Set replaces the keys with those of a key file: one or two lines of 64 hexadecimal digits, with any blank lines
// and # comments. An error quotes nothing of the file and leaves the keys as they were.
//
// To rotate under traffic, take every host through [old, new], then [new, old], then [new].
func (k *Keys) Set(text []byte) error {
	file, err := lines.Decode("", text)
	if err != nil {
		return errors.New("not a text file: " + wantKey)
	}
	var list []*domainKey
	var first [keyLen]byte
	for line := range file.Lines() {
		secret, err := parseKey(line.Text)
		if err != nil {
			return fmt.Errorf("line %d: %w", line.Line, err)
		}
		key, err := newDomainKey(secret)
		switch {
		case err != nil:
			return err
		case len(list) == 0:
			first = secret
		case len(list) == 2:
			return fmt.Errorf("line %d: a third key, but a key file holds one or two", line.Line)
		case key.sdi == list[0].sdi && secret != first:
			return fmt.Errorf("line %d: the two keys have the same fingerprint: make another new key", line.Line)
		}
		list = append(list, key)
	}
	if len(list) == 0 {
		return errors.New("no key: " + wantKey)
	}
	k.list.Store(&list)
	return nil
}

func parseKey(digits string) (secret [keyLen]byte, err error) {
	for i, c := range digits {
		if !strings.ContainsRune("0123456789abcdefABCDEF", c) {
			return secret, fmt.Errorf("character %d of the key is not a hexadecimal digit", i+1)
		}
	}
	if len(digits) != 2*keyLen {
		return secret, fmt.Errorf("the key has %d hexadecimal digits, want %d", len(digits), 2*keyLen)
	}
	_, err = hex.Decode(secret[:], []byte(digits))
	return secret, err
}

func newDomainKey(secret [keyLen]byte) (*domainKey, error) {
	block := newAES(secret)
	if _, err := cipher.NewGCM(block); err != nil { // as under GODEBUG=fips140=only
		return nil, err
	}
	mac := newCMAC(block)
	sum, _ := derive(mac, labelFingerprint, 0, 0, nil)
	return &domainKey{sdi: sdi(sum[0])<<16 | sdi(sum[1])<<8 | sdi(sum[2]), mac: mac}, nil
}

func (k *Keys) load() []*domainKey {
	if list := k.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (k *Keys) find(id sdi) *domainKey {
	for _, key := range k.load() {
		if key.sdi == id {
			return key
		}
	}
	return nil
}
