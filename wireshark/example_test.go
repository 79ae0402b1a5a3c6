package wireshark_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/wireshark"
)

// A program leaves the dissector beside its captures, for `tshark -X lua_script:taprdma.lua -r FILE`.
func ExampleDissector() {
	folder, err := os.MkdirTemp("", "captures")
	ok(err)
	defer func() { ok(os.RemoveAll(folder)) }()

	f, err := fabric.Start(context.Background(), fabric.Config{Wire: fabric.Sim, PcapDir: folder})
	ok(err)
	ok(f.Close())
	ok(os.WriteFile(filepath.Join(folder, "taprdma.lua"), []byte(wireshark.Dissector()), 0o666))

	files, err := os.ReadDir(folder)
	ok(err)
	for _, file := range files {
		fmt.Println(file.Name())
	}
	// Output:
	// host0.pcapng
	// host1.pcapng
	// taprdma.lua
}

// ok stands in for a program's own handling of errors.
func ok(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
