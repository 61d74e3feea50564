// Package real has cases against Sexton's own packages and the standard library.
package real

import (
	"context"
	"errors"
	"log"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/watcher"
)

type server struct{ catacomb.Catacomb }

func newServer(ctx context.Context) (*server, error) {
	s := &server{}
	if err := catacomb.Invoke(ctx, catacomb.Plan{Name: "server", Site: &s.Catacomb}); err != nil { // want `still running at the return`
		return nil, err
	}
	if _, err := os.Hostname(); err != nil {
		return nil, err
	}
	return s, nil
}

func pathsThatDoNotReturn(ctx context.Context, t *testing.T, tb testing.TB, n int) {
	s, err := newServer(ctx)
	if errors.Is(err, context.Canceled) {
		return
	}
	require.NoError(t, err)
	switch n {
	case 0:
		os.Exit(1)
	case 1:
		log.Fatal("no")
	case 2:
		t.Fatal("no")
	case 3:
		tb.Skip("no")
	default:
		s.Kill()
	}
}

func stoppedByCancel(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s, _ := newServer(ctx)
	s.Report()
}

type onTomb struct{ tomb tomb.Tomb }

func (w *onTomb) Kill()       { w.tomb.Kill(nil) }
func (w *onTomb) Wait() error { return w.tomb.Wait() }

func newOnTomb() *onTomb {
	w := &onTomb{}
	w.tomb.Go(func() error { <-w.tomb.Dying(); return nil })
	return w
}

func discarded(ctx context.Context, t *tomb.Tomb) {
	newServer(ctx)                                 // want `is discarded, so nobody can stop it`
	newOnTomb()                                    // want `is discarded, so nobody can stop it`
	dependency.NewEngine(ctx, dependency.Config{}) // want `is discarded, so nobody can stop it`
	catacomb.FromTomb("borrowed", t)
}

func droppedOnErrorPath(ctx context.Context, c *catacomb.Catacomb, v *watcher.Value[int], h *watcher.Hub[int]) error {
	w, value, events := watcher.New(watcher.Config[int]{}), v.Watch("value"), h.Subscribe("events", 1)
	set, book := dependency.NewSet(dependency.SetConfig[int, int, int]{}), ledger.New(ledger.Config{})
	queue := retry.NewQueue(retry.QueueConfig[int]{})
	if _, err := os.Hostname(); err != nil {
		return err
	}
	return catacomb.Invoke(ctx, catacomb.Plan{Site: c, Init: []catacomb.Worker{w, value, events, set, book, queue}})
}

func readAndNeverRegistered(ctx context.Context, v *watcher.Value[int], h *watcher.Hub[int]) {
	w := watcher.New(watcher.Config[int]{}) // want `read but never registered`
	<-w.Changes()
	v.Watch("value").Next(ctx)                                         // want `read but never registered`
	h.Subscribe("events", 1).Next(ctx)                                 // want `read but never registered`
	dependency.NewSet(dependency.SetConfig[int, int, int]{}).Put(1, 1) // want `read but never registered`
	retry.NewQueue(retry.QueueConfig[int]{}).Add(1)                    // want `read but never registered`
	ledger.New(ledger.Config{}).Release(ctx, "owner")                  // want `read but never registered`
}
