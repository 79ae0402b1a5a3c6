// Package wireshark holds a Lua dissector with which Wireshark and tshark read
// carriers, LLR, CBFC, UET, TTPoE, SUE and the selective extension of RoCEv2.
//
// `taprdma wireshark --install` installs it. This package is for programs that
// hand it to their own users, beside the captures that fabric.Config.PcapDir makes.
package wireshark

import _ "embed"

//go:embed taprdma.lua
var dissector string

// Dissector returns the text of taprdma.lua.
func Dissector() string { return dissector }
