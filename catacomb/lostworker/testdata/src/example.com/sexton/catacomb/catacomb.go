// Package catacomb has the signatures of Sexton's.
package catacomb

import "standin/context"

type Worker interface {
	Kill()
	Wait() error
}

type Plan struct {
	Name string
	Site *Catacomb
	Work func(context.Context) error
	Init []Worker
}

type Catacomb struct{ dead chan struct{} }

func Invoke(context.Context, Plan) error                                        { return nil }
func Run(context.Context, string, func(context.Context, *Catacomb) error) error { return nil }
func Stop(context.Context, Worker) error                                        { return nil }
func FromTomb(string, any) Worker                                               { return new(Catacomb) }
func (c *Catacomb) Add(Worker) error                                            { return nil }
func (c *Catacomb) Go(string, func(context.Context) error) error                { return nil }
func (c *Catacomb) Kill()                                                       {}
func (c *Catacomb) Fail(error)                                                  {}
func (c *Catacomb) Wait() error                                                 { return nil }
func (c *Catacomb) Dead() <-chan struct{}                                       { return c.dead }
func (c *Catacomb) Report() string                                              { return "" }
