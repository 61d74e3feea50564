package lifecycle

import (
	"cmp"
	"errors"
	"sync/atomic"

	"gopkg.in/tomb.v2"
)

// FromTomb is catacomb.FromTomb.
func FromTomb(name string, t *tomb.Tomb) Worker {
	return &tombWorker{name: cmp.Or(name, "tomb"), tomb: t}
}

type tombWorker struct {
	name  string
	tomb  *tomb.Tomb
	owner atomic.Pointer[Node]
}

func (w *tombWorker) Kill() {
	if w.tomb == nil {
		return
	}
	w.tomb.Kill(nil)
	// Only the end of a goroutine makes a tomb die. Go panics if it is dead
	// already, and there is no asking first without a race.
	defer func() { _ = recover() }()
	w.tomb.Go(func() error { return nil })
}

func (w *tombWorker) Wait() error {
	if w.tomb == nil {
		return errors.New("FromTomb was given a nil tomb")
	}
	return w.tomb.Wait()
}
