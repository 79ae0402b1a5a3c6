//go:build capi

// Core is the Go half of the C libraries, built with -buildmode=c-shared. It runs the process's NIC.
//
//	program -> front (../ibverbs, ../rdmacm, ../libfabric) -> CORE (../preload) -> core_* here -> stack, qp, memreg, rdm
//
// The files verbs_*, cm_* and fi_* each serve one front, whose calls their header lists. The rest serve any.
//
// A core_* function returns 0 or an errno value. It does not wait for the network, because the
// caller's signals are deferred meanwhile: fronts sleep on the descriptor of an eventQueue instead.
//
// The compiler inlines by default.pgo, which .ci/profile makes. That wins back much of what crossing from C to Go costs.
package main

func main() {}
