package dependency

import (
	"context"
	"fmt"

	"github.com/sexton/sexton/internal/core"
)

// A probe looks, with mu held, at whether a wait is over. If it is not, the probe
// returns a channel that is closed when it is worth looking again.
type probe func() (again <-chan struct{}, err error)

// await waits on a probe, and shows that as the caller's status. If ctx ends
// first, the error explains the names that lacking returns.
func (s *supervisor) await(ctx context.Context, what string, look probe, lacking func() []string) error {
	for shown := false; ; shown = true {
		ended := ctx.Err() // the caller's code, so not under the lock
		if err := s.lock(); err != nil {
			return err
		}
		again, err := look()
		if again != nil && ended != nil {
			again, err = nil, s.explain(lacking(), ended)
		}
		s.mu.Unlock()
		if again == nil {
			return err
		}
		if !shown {
			defer core.ShowWait(ctx, fmt.Sprintf("waiting for %s in %s", what, s.scope.Path()))()
		}
		select {
		case <-again:
		case <-ctx.Done():
		case <-s.c.Dying():
		}
	}
}

// get waits for the value of the node that find returns. While that is nil, it
// waits for one to be installed.
func (s *supervisor) get(ctx context.Context, name string, find func() (*node, error)) (value any, err error) {
	err = s.await(ctx, name, func() (<-chan struct{}, error) {
		n, err := find()
		switch {
		case err != nil:
			return nil, err
		case n == nil:
			return s.changed.wait(), nil
		case n.state == Running:
			value = n.run.value
			return nil, nil
		case n.state == Failed:
			return nil, s.explain([]string{n.name}, n.lastErr)
		}
		return n.changed.wait(), nil
	}, func() []string {
		if n, _ := find(); n != nil {
			return []string{n.name}
		}
		return []string{name}
	})
	return value, err
}
