package soak_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// patience bounds every wait, so that a hang is a failure with a report.
const patience = time.Minute

var keys = []dependency.Input{base, left, right, top, extra, inner, replica, machine, reaper}

// storm lets things go wrong, and meddles, until there have been that many restarts.
func (w *world) storm(ctx context.Context, restarts int64) {
	w.calm.Store(false)
	w.install()
	require.NoError(w.t, w.engine.Restart(base))

	var over atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer over.Store(true)
	d := w.dice(uint64(-restarts))
	every := func(pause time.Duration, act func(context.Context, dice)) {
		d := d.fork()
		wg.Go(func() {
			for !over.Load() {
				ctx, cancel := context.WithTimeout(ctx, patience)
				act(ctx, d)
				cancel()
				time.Sleep(pause)
			}
		})
	}
	every(5*tick, w.meddleWithEngine)
	every(tick, w.meddleWithTenants)
	every(10*tick, w.churn)
	every(100*tick, w.reader())

	for last, since := int64(0), time.Now(); last < restarts && !w.t.Failed(); time.Sleep(5 * tick) {
		if n := w.restarts.Load(); n > last {
			last, since = n, time.Now()
		} else if time.Since(since) > patience {
			w.t.Fatalf("nothing restarts:\n%v", w.root.Report())
		}
	}
}

// install puts back the manifolds that are missing.
func (w *world) install() {
	installed := w.engine.Status()
	for key, m := range w.manifolds() {
		if _, ok := installed[fmt.Sprint(key)]; !ok {
			assert.NoError(w.t, w.engine.Install(m))
		}
	}
}

func (w *world) meddleWithEngine(ctx context.Context, d dice) {
	w.install()
	for _, key := range keys {
		if state := w.engine.Status()[fmt.Sprint(key)].State; state == dependency.Failed || state == dependency.Resting {
			w.tolerate(w.engine.Restart(key))
		}
	}
	switch key := keys[d.IntN(len(keys))]; d.IntN(6) {
	case 0:
		w.tolerate(w.engine.Restart(key))
	case 1:
		var stuck *catacomb.StuckError
		err := w.engine.Uninstall(ctx, key) // it returns the run's mishaps too
		assert.False(w.t, errors.As(err, &stuck), "%v", err)
	case 2:
		// Whether these succeed is luck; they must return.
		ctx, cancel := context.WithTimeout(ctx, 2*tick)
		defer cancel()
		_, _ = top.Get(ctx, w.engine)
		_ = w.engine.Ready(ctx)
	}
}

// tolerate allows for a run that has removed itself.
func (w *world) tolerate(err error) {
	if !errors.Is(err, dependency.ErrNotInstalled) {
		assert.NoError(w.t, err)
	}
}

// meddleWithTenants works on a window of keys that slides, so that keys do not recur.
func (w *world) meddleWithTenants(ctx context.Context, d dice) {
	const width = 30
	first := int(w.restarts.Load() / 50)
	switch key := first + d.IntN(width); d.IntN(10) {
	case 0:
		specs := make(map[int]int)
		for key := first; key < first+width; key++ {
			specs[key] = key
		}
		assert.NoError(w.t, w.tenants.Sync(specs))
	case 1, 2:
		w.tolerate(w.tenants.Delete(key))
	case 3, 4:
		w.tolerate(w.tenants.Restart(key))
	case 5:
		ctx, cancel := context.WithTimeout(ctx, tick)
		defer cancel()
		_, _ = w.tenants.Get(ctx, key) // luck again
	default:
		assert.NoError(w.t, w.tenants.Put(key, d.IntN(len(workloads))))
	}
}

// reader returns a function that reads the next of inspect's pages, and the probe.
func (w *world) reader() func(context.Context, dice) {
	page, live := inspect.Handler(&w.root), inspect.Live(&w.root, patience)
	queries := []string{"format=json", "", "format=text&stacks=1", "format=dot", "format=text&path=soak/tenants"}
	return func(context.Context, dice) {
		get := func(h http.Handler, query string) []byte {
			rec := httptest.NewRecorder()
			h.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
			assert.Equal(w.t, http.StatusOK, rec.Code, "%s: %s", query, rec.Body)
			return rec.Body.Bytes()
		}
		query := queries[int(w.pages.Add(1))%len(queries)]
		body := get(page, query)
		assert.Contains(w.t, string(body), "tenants")
		assert.True(w.t, query != "format=json" || json.Valid(body))
		get(live, "")
	}
}

// mend stops the failures, and checks that the program mends: everything runs,
// and nothing is left in the cloud. It leaves the same workers running each time.
func (w *world) mend(ctx context.Context) {
	w.calm.Store(true)
	specs := make(map[int]int)
	for i := range workloads {
		specs[-1-i] = i
	}
	require.NoError(w.t, w.tenants.Sync(specs))

	// A mishap from before the calm may yet remove a manifold.
	w.await(ctx, "a fresh start", func(ctx context.Context) error {
		w.install()
		w.tolerate(w.engine.Restart(base))
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return w.engine.Ready(ctx, keys...)
	})
	w.await(ctx, "the tenants", func(context.Context) error {
		for key, s := range w.tenants.Status() {
			if key >= 0 || s.State != dependency.Running {
				return fmt.Errorf("tenant %d is %s", key, s.State)
			}
		}
		return nil
	})
	w.await(ctx, "an empty store", func(ctx context.Context) error {
		for e, err := range w.cloud.store.Scan(ctx, "") {
			return errors.Join(err, fmt.Errorf("it has %s", e.Key))
		}
		return nil
	})
	require.Empty(w.t, w.cloud.provider.Load().Resources(""), "orphans")
	w.cloud.replace(w.seed + uint64(w.restarts.Load()))
}

func (w *world) await(ctx context.Context, what string, check func(context.Context) error) {
	policy := retry.Policy{Timeout: patience, Backoff: retry.Backoff{Initial: 10 * tick, Max: 100 * tick}}
	if err := retry.Do(ctx, what, policy, check); err != nil {
		w.t.Fatalf("%v\n%v", err, w.root.Report())
	}
}
