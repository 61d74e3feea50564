package live

import (
	"testing"

	"golang.org/x/sync/errgroup"
)

func TestCallback(t *testing.T) {
	s := new(stateCache)
	s.add()
	s.changeSettings()
	// Another cluster: what one of them shows counts for all.
	s.add().HandleEvent(func(handler func()) { handler() })
}

func TestErrgroup(t *testing.T) {
	s := new(stateCache)
	c := s.add()
	s.changeSettings()
	c.HandleEvent(func(handler func()) {
		var g errgroup.Group
		for range 3 {
			g.Go(func() error { handler(); return nil })
		}
		g.Wait()
	})
}
