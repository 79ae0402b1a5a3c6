package checksum

import "golang.org/x/sys/cpu"

var canFold = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2 && cpu.X86.HasAVX512VPCLMULQDQ && cpu.X86.HasBMI2

var hasInstruction = cpu.X86.HasSSE42

//go:noescape
func shortCastagnoli(sum uint32, b []byte) uint32

//go:noescape
func fold(f *folding, sum uint32, b []byte) uint32

//go:noescape
func copyFold(f *folding, dst, src []byte) uint32
