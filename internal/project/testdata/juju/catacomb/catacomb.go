// Package catacomb stands in for juju/worker's: an owner that knows its children
// only by Kill and Wait.
package catacomb

import (
	"errors"

	"gopkg.in/tomb.v2"
)

// A Worker is juju/worker's.
type Worker interface {
	Kill()
	Wait() error
}

// A Catacomb is a tomb that has children.
type Catacomb struct{ tomb tomb.Tomb }

// Start runs work, whose end is the catacomb's.
func (c *Catacomb) Start(work func() error) {
	c.tomb.Go(func() error {
		if err := work(); !errors.Is(err, errDying) {
			c.tomb.Kill(err)
		}
		return nil
	})
}

// Add takes w. It is called from work.
func (c *Catacomb) Add(w Worker) error {
	ended := make(chan struct{})
	c.tomb.Go(func() error {
		defer close(ended)
		return w.Wait()
	})
	c.tomb.Go(func() error {
		select {
		case <-c.tomb.Dying():
			w.Kill()
		case <-ended:
		}
		return nil
	})
	return nil
}

var errDying = errors.New("juju's catacomb is dying")

func (c *Catacomb) ErrDying() error        { return errDying }
func (c *Catacomb) Dying() <-chan struct{} { return c.tomb.Dying() }
func (c *Catacomb) Kill(err error)         { c.tomb.Kill(err) }
func (c *Catacomb) Wait() error            { return c.tomb.Wait() }
