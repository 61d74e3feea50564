package catacombtest_test

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/watcher"
)

// sound returns a foreign worker with nothing wrong.
func sound() funcs {
	done := make(gate)
	return funcs{sync.OnceFunc(func() { close(done) }), func() error { return done.block(context.Background()) }}
}

func TestSoundWorkersConform(t *testing.T) {
	t.Parallel()
	catacombtest.Conforms(t, func(ctx context.Context) (catacomb.Worker, error) { return start(t, ctx, "w", idle), nil })
	catacombtest.Conforms(t, func(context.Context) (catacomb.Worker, error) { return sound(), nil })
	synctest.Test(t, func(t *testing.T) {
		var v watcher.Value[int]
		catacombtest.Conforms(t, func(context.Context) (catacomb.Worker, error) { return v.Watch("v"), nil })
	})
}

func TestConformsNamesEachFault(t *testing.T) {
	for want, faulty := range map[string]func(w funcs, g gate) (catacomb.Worker, error){
		"start: boom":            func(funcs, gate) (catacomb.Worker, error) { return nil, errBoom },
		"start returned neither": func(funcs, gate) (catacomb.Worker, error) { return nil, nil },
		"Kill has not returned after 1s": func(w funcs, g gate) (catacomb.Worker, error) {
			return funcs{func() { <-g; w.Kill() }, w.Wait}, nil
		},
		"a second Kill panicked": func(funcs, gate) (catacomb.Worker, error) {
			done := make(gate)
			return funcs{func() { close(done) }, func() error { return done.block(context.Background()) }}, nil
		},
		"after Kill: stuck stopping": func(_ funcs, g gate) (catacomb.Worker, error) {
			return funcs{func() {}, func() error { return g.block(context.Background()) }}, nil
		},
		"after Kill: boom": func(w funcs, _ gate) (catacomb.Worker, error) {
			return funcs{w.Kill, func() error { _ = w.Wait(); return errBoom }}, nil
		},
		"calls of Wait disagree": func(w funcs, _ gate) (catacomb.Worker, error) {
			var calls atomic.Int32
			return funcs{w.Kill, func() error {
				if _ = w.Wait(); calls.Add(1)%3 == 0 {
					return context.Canceled
				}
				return nil
			}}, nil
		},
		"restarts left goroutines running": func(w funcs, g gate) (catacomb.Worker, error) {
			life, kill := context.WithTimeout(context.Background(), 10*time.Millisecond)
			go func() {
				if <-life.Done(); errors.Is(life.Err(), context.DeadlineExceeded) {
					<-g // only in a worker that gets to run
				}
			}()
			return funcs{func() { kill(); w.Kill() }, w.Wait}, nil
		},
		"100 restarts left goroutines running": func(w funcs, g gate) (catacomb.Worker, error) {
			go func() { <-g }()
			return w, nil
		},
	} {
		t.Run(want, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				g := make(gate)
				assert.Contains(t, failuresOf(t, func(t testing.TB) {
					catacombtest.ConformsTB(t, func(context.Context) (catacomb.Worker, error) { return faulty(sound(), g) })
				}), want)
				close(g)
				time.Sleep(time.Hour)
			})
		})
	}
}
