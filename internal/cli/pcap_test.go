package cli

import (
	"path/filepath"
	"slices"
	"testing"
)

func TestPcapFolders(t *testing.T) {
	for _, tc := range []struct {
		flags Fabric
		want  []string
	}{
		{Fabric{Pcap: "out", Link: []string{"pfc"}}, []string{"out"}},
		{Fabric{Pcap: "out", Link: []string{"cbfc,llr", "none"}}, []string{filepath.Join("out", "llr,cbfc"), filepath.Join("out", "none")}},
		{Fabric{Link: []string{"pfc", "none"}}, []string{"", ""}},
	} {
		configs, err := tc.flags.Configs()
		var got []string
		for _, cfg := range configs {
			got = append(got, cfg.PcapDir)
		}
		if err != nil || !slices.Equal(got, tc.want) {
			t.Errorf("%v: got %q, %v; want %q", tc.flags.Link, got, err, tc.want)
		}
	}
}
