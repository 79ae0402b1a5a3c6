package netconn_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"

	"github.com/taprdma/taprdma/fabric"
	"github.com/taprdma/taprdma/stack/netconn"
)

// An HTTP server and its client, over RDMA.
func Example() {
	f, err := fabric.Start(context.Background(), fabric.Config{})
	ok(err)
	defer f.Close()

	listener, err := netconn.Listen(f.Hosts[0].Device, 80)
	ok(err)
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "you asked for ", r.URL.Path)
	})}
	go func() { _ = server.Serve(listener) }() // until Close
	defer server.Close()

	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			return netconn.Dial(ctx, f.Hosts[1].Device, address)
		},
	}}
	defer client.CloseIdleConnections()
	response, err := client.Get("http://" + listener.Addr().String() + "/weights")
	ok(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	ok(err)
	fmt.Printf("%s: %s\n", response.Status, body)
	// Output: 200 OK: you asked for /weights
}

// ok stands in for a program's own handling of errors.
func ok(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
