// Package dependency has the signatures of Sexton's.
package dependency

import (
	"example.com/sexton/catacomb"
	"standin/context"
)

type Key[T any] string

func (Key[T]) From(in map[string]T) T { return in[""] }

type Engine struct{ catacomb.Catacomb }

func NewEngine(context.Context) (*Engine, error) { return nil, nil }
func (e *Engine) Install(...any) error           { return e.Add(e) }

type Set[K comparable] struct{}

func NewSet[K comparable]() *Set[K] { return nil }
func (*Set[K]) Kill()               {}
func (*Set[K]) Wait() error         { return nil }
func (*Set[K]) Put(K) error         { return nil }
func (*Set[K]) Status() string      { return "" }

type Manifold[T any] struct {
	Start func(context.Context, *catacomb.Catacomb) (T, error)
}
