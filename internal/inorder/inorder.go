// Package inorder serves the protocols that count on messages completing in the order
// of posting, which a device's default transport need not promise.
package inorder

import (
	"github.com/taprdma/taprdma/qp"
	"github.com/taprdma/taprdma/uet"
)

// Transport returns t, changed if need be so that it keeps that order.
func Transport(t qp.Transport) (ordered qp.Transport, changed bool) {
	if pointer, ok := t.(*uet.Config); ok && pointer != nil {
		t = *pointer
	}
	if c, ok := t.(uet.Config); ok && (c.Ordering == uet.Relaxed || c.Ordering == uet.Idempotent) {
		c.Ordering = uet.OrderedCompletions
		return c, true
	}
	return t, false
}
