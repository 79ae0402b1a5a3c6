//go:build !amd64

package checksum

const canFold, hasInstruction = false, false

func shortCastagnoli(uint32, []byte) uint32    { panic("checksum: amd64 only") }
func fold(*folding, uint32, []byte) uint32     { panic("checksum: amd64 only") }
func copyFold(*folding, []byte, []byte) uint32 { panic("checksum: amd64 only") }
