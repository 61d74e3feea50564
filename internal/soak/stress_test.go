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

// waitLimit bounds every wait, so that a hang is a failure with a report.
const waitLimit = time.Minute

var keys = []dependency.Input{base, left, right, top, extra, inner, replica, machine, reaper}

// stress injects faults and makes random API calls, until there have been that many restarts.
func (sys *system) stress(ctx context.Context, restarts int64) {
	sys.faultsOff.Store(false)
	sys.install()
	require.NoError(sys.t, sys.engine.Restart(base))

	var over atomic.Bool
	var wg sync.WaitGroup
	defer wg.Wait()
	defer over.Store(true)
	inj := sys.newInjector(uint64(-restarts))
	every := func(pause time.Duration, act func(context.Context, injector)) {
		inj := inj.fork()
		wg.Go(func() {
			for !over.Load() {
				ctx, cancel := context.WithTimeout(ctx, waitLimit)
				act(ctx, inj)
				cancel()
				time.Sleep(pause)
			}
		})
	}
	every(5*tick, sys.perturbEngine)
	every(tick, sys.perturbTenants)
	every(2*tick, sys.addKeys)
	every(10*tick, sys.churn)
	every(100*tick, sys.reader())

	for last, since := int64(0), time.Now(); last < restarts && !sys.t.Failed(); time.Sleep(5 * tick) {
		if n := sys.restarts.Load(); n > last {
			last, since = n, time.Now()
		} else if time.Since(since) > waitLimit {
			sys.t.Fatalf("nothing restarts:\n%v", sys.root.Report())
		}
	}
}

// install puts back the manifolds that are missing.
func (sys *system) install() {
	installed := sys.engine.Status()
	for key, m := range sys.manifolds() {
		if _, ok := installed[fmt.Sprint(key)]; !ok {
			assert.NoError(sys.t, sys.engine.Install(m))
		}
	}
}

func (sys *system) perturbEngine(ctx context.Context, inj injector) {
	sys.install()
	for _, key := range keys {
		if state := sys.engine.Status()[fmt.Sprint(key)].State; state == dependency.Failed || state == dependency.Resting {
			sys.assertNilOrNotInstalled(sys.engine.Restart(key))
		}
	}
	switch key := keys[inj.IntN(len(keys))]; inj.IntN(6) {
	case 0:
		sys.assertNilOrNotInstalled(sys.engine.Restart(key))
	case 1:
		var stuck *catacomb.StuckError
		err := sys.engine.Uninstall(ctx, key) // it also returns the injected errors of the run
		assert.False(sys.t, errors.As(err, &stuck), "%v", err)
	case 2:
		// These may succeed or fail, but must return.
		ctx, cancel := context.WithTimeout(ctx, 2*tick)
		defer cancel()
		_, _ = top.Get(ctx, sys.engine)
		_ = sys.engine.Ready(ctx)
	}
}

// assertNilOrNotInstalled allows for a worker that has uninstalled itself.
func (sys *system) assertNilOrNotInstalled(err error) {
	if !errors.Is(err, dependency.ErrNotInstalled) {
		assert.NoError(sys.t, err)
	}
}

// perturbTenants works on a sliding window of keys, so that old keys are not reused.
func (sys *system) perturbTenants(ctx context.Context, inj injector) {
	const width = 30
	first := int(sys.restarts.Load() / 50)
	switch key := first + inj.IntN(width); inj.IntN(10) {
	case 0:
		specs := make(map[int]int)
		for key := first; key < first+width; key++ {
			specs[key] = key
		}
		assert.NoError(sys.t, sys.tenants.Sync(specs))
	case 1, 2:
		sys.assertNilOrNotInstalled(sys.tenants.Delete(key))
	case 3, 4:
		sys.assertNilOrNotInstalled(sys.tenants.Restart(key))
	case 5:
		ctx, cancel := context.WithTimeout(ctx, tick)
		defer cancel()
		_, _ = sys.tenants.Get(ctx, key) // it may fail, but must return
	default:
		assert.NoError(sys.t, sys.tenants.Put(key, inj.IntN(len(workloads))))
	}
}

// reader returns a function that reads the next of inspect's pages, and the probe.
func (sys *system) reader() func(context.Context, injector) {
	page, live := inspect.Handler(&sys.root), inspect.Live(&sys.root, waitLimit)
	queries := []string{"format=json", "", "format=text&stacks=1", "format=dot", "format=text&path=soak/tenants"}
	return func(context.Context, injector) {
		get := func(h http.Handler, query string) []byte {
			rec := httptest.NewRecorder()
			h.ServeHTTP(rec, httptest.NewRequest(http.MethodGet, "/?"+query, nil))
			assert.Equal(sys.t, http.StatusOK, rec.Code, "%s: %s", query, rec.Body)
			return rec.Body.Bytes()
		}
		query := queries[int(sys.pages.Add(1))%len(queries)]
		body := get(page, query)
		assert.Contains(sys.t, string(body), "tenants")
		assert.True(sys.t, query != "format=json" || json.Valid(body))
		get(live, "")
	}
}

// awaitRecovery turns faults off, and checks that the program recovers: everything runs,
// and nothing is left in the cloud. It leaves the same workers running each time.
func (sys *system) awaitRecovery(ctx context.Context) {
	sys.faultsOff.Store(true)
	specs := make(map[int]int)
	for i := range workloads {
		specs[-1-i] = i
	}
	require.NoError(sys.t, sys.tenants.Sync(specs))

	// A fault that was injected earlier may still uninstall a manifold.
	sys.await(ctx, "a fresh start", func(ctx context.Context) error {
		sys.install()
		sys.assertNilOrNotInstalled(sys.engine.Restart(base))
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		return sys.engine.Ready(ctx, keys...)
	})
	sys.await(ctx, "the tenants", func(context.Context) error {
		for key, s := range sys.tenants.Status() {
			if key >= 0 || s.State != dependency.Running {
				return fmt.Errorf("tenant %d is %s", key, s.State)
			}
		}
		return nil
	})
	sys.await(ctx, "an empty queue", func(context.Context) error {
		details := sys.queue.Report().Details
		for _, count := range []string{"queueDepth", "runningKeys", "delayedKeys", "failingKeys"} {
			if details[count] != 0 {
				return fmt.Errorf("%s is %v", count, details[count])
			}
		}
		return nil
	})
	sys.await(ctx, "an empty store", func(ctx context.Context) error {
		for e, err := range sys.cloud.store.Scan(ctx, "") {
			return errors.Join(err, fmt.Errorf("it has %s", e.Key))
		}
		return nil
	})
	require.Empty(sys.t, sys.cloud.provider.Load().Resources(""), "orphans")
	sys.cloud.replace(sys.seed + uint64(sys.restarts.Load()))
}

func (sys *system) await(ctx context.Context, what string, check func(context.Context) error) {
	policy := retry.Policy{Timeout: waitLimit, Backoff: retry.Backoff{Initial: 10 * tick, Max: 100 * tick}}
	if err := retry.Do(ctx, what, policy, check); err != nil {
		sys.t.Fatalf("%v\n%v", err, sys.root.Report())
	}
}
