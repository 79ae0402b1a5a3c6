package fabric

import (
	"github.com/taprdma/taprdma/link"
)

// namedPipe is an end of link.Pipe that errors and captures call by its port's name.
type namedPipe struct {
	notifyingWire
	name string
}

type notifyingWire interface {
	link.Wire
	Notify(func())
}

func (p namedPipe) Info() link.WireInfo {
	info := p.notifyingWire.Info()
	info.Name = p.name
	return info
}

func memoryCable(nameA, nameB string) (link.Wire, link.Wire) {
	a, b := link.Pipe()
	return namedPipe{a.(notifyingWire), nameA}, namedPipe{b.(notifyingWire), nameB}
}
