// Package dependency stands in for the types with which juju/worker's describes a manifold.
package dependency

import (
	"context"
	"errors"

	"github.com/sexton/sexton/internal/project/testdata/juju/catacomb"
)

// The requests that a manifold can make of Juju's engine.
var (
	ErrBounce    = errors.New("juju: bounce")
	ErrMissing   = errors.New("juju: missing")
	ErrUninstall = errors.New("juju: uninstall")
)

// A Getter fills out from the named input, by its Output.
type Getter interface {
	Get(name string, out any) error
}

// A Manifold is started whether or not its inputs are running.
type Manifold struct {
	Inputs []string
	Start  func(context.Context, Getter) (catacomb.Worker, error)
	Filter func(error) error
	Output func(in catacomb.Worker, out any) error
}

// Manifolds are known by name.
type Manifolds map[string]Manifold
