package catacomb

import (
	"context"
	"errors"
	"fmt"
	"runtime/pprof"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/lockcheck/hook"
	"github.com/sexton/sexton/internal/pause"
)

// A vigil is one call of Stop or Await. The worker's methods run on other
// goroutines, since either may block.
type vigil struct {
	*member
	ctx     context.Context // labels those goroutines
	group   hook.Group      // holds them
	results chan error      // from each of them
	over    chan struct{}   // closed as the call returns

	calls  int // whose results are still to come
	killed time.Time
	err    error
}

func newVigil(ctx context.Context, w Worker) (*vigil, error) {
	if ctx == nil {
		return nil, errors.New("catacomb: the context is nil")
	}
	m, _, err := identify(w)
	if err != nil {
		return nil, fmt.Errorf("catacomb: %w", err)
	}
	v := &vigil{member: m, results: make(chan error, 2), over: make(chan struct{})}
	path := nameOf(w)
	if m.site != nil {
		path = m.site.pathOr(w)
		m.site.waiters.Add(1)
	} else if s := scopeOf(ctx); s != nil {
		path = s.path + "/" + path
	}
	v.ctx, v.group.Path = pprof.WithLabels(ctx, pprof.Labels(core.Label, path)), path
	return v, nil
}

func (v *vigil) end() {
	close(v.over)
	if v.site != nil {
		v.site.waiters.Add(-1)
	}
}

func (v *vigil) start(f func() error) {
	v.calls++
	go func() {
		if hook.Locks != nil {
			hook.Locks.Join(&v.group)
			defer hook.Locks.Leave()
		}
		var result error
		guard(v.ctx, func(context.Context) error { return f() },
			func(err error) { result = err }, func() { v.results <- result })
	}()
}

// wait calls the worker's Wait, but not before its catacomb is dead. So a vigil
// that gives up leaves no goroutine to take an error that nobody will read.
func (v *vigil) wait() error {
	if v.site != nil && v.site.invoked.Load() && !v.outlast() {
		return nil
	}
	return v.worker.Wait()
}

// outlast reports whether the worker's catacomb died before the vigil ended.
func (v *vigil) outlast() bool {
	pprof.SetGoroutineLabels(context.Background()) // this is not where the worker is stuck
	defer pprof.SetGoroutineLabels(v.ctx)
	if hook.Locks != nil {
		hook.Locks.Await(&v.site.group)
		defer hook.Locks.Resume()
	}
	select {
	case <-v.site.Dead():
		return true
	case <-v.over:
		return false
	}
}

// await tells the lock checker what the calling goroutine is about to wait for.
func (v *vigil) await() (resume func()) {
	switch {
	case hook.Locks == nil:
		return func() {}
	case v.ours && v.site.invoked.Load():
		hook.Locks.Await(&v.site.group)
	default:
		hook.Locks.Await(&v.group)
	}
	return hook.Locks.Resume
}

// collect takes the result of one call.
func (v *vigil) collect(err error) {
	v.calls--
	if err == nil || !v.killed.IsZero() && isClean(err) {
		return
	}
	if v.err != nil {
		v.err = errors.Join(v.err, err)
		return
	}
	v.err = err
	if _, panicked := err.(*PanicError); !panicked { //nolint:errorlint // a wrapped one came from inside the worker
		return
	}
	// It may be Kill that panicked, with its job not done.
	if v.site == nil {
		v.calls = 0
		return
	}
	if v.site.Kill(); v.calls == 0 && !v.site.isDead() {
		v.start(v.wait)
	}
}

// giveUp returns the StuckError, unless the worker stopped as it was being made.
func (v *vigil) giveUp(cause error) error {
	stuck := v.stuck(cause)
	deadline := time.Now()
	if v.site != nil && v.site.isDead() {
		deadline = deadline.Add(lastChance)
	}
	for v.calls > 0 {
		select {
		case err := <-v.results:
			v.collect(err)
		case <-pause.Until(deadline):
			if len(v.results) == 0 {
				return stuck
			}
		}
	}
	return v.err
}

// lastChance is how long a Wait gets to return once its catacomb is dead.
const lastChance = 100 * time.Millisecond
