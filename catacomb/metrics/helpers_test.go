package metrics_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/metrics"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errBoom = errors.New("boom")

// An app is a root called "app", which a registered collector observes and watches.
type app struct {
	*testing.T
	ctx       context.Context // the root's
	root      catacomb.Catacomb
	collector *metrics.Collector
	registry  *prometheus.Registry
}

// inApp runs test in a synctest bubble.
func inApp(t *testing.T, test func(*app)) {
	synctest.Test(t, func(t *testing.T) {
		a := &app{T: t, collector: metrics.New(), registry: prometheus.NewPedanticRegistry()}
		require.NoError(t, a.registry.Register(a.collector))
		ctx := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))
		started := make(chan context.Context, 1)
		require.NoError(t, catacomb.Invoke(catacomb.WithObserver(ctx, a.collector.Observe), catacomb.Plan{
			Name: "app", Site: &a.root,
			Work: func(ctx context.Context) error {
				started <- ctx
				<-ctx.Done()
				return nil
			},
		}))
		defer catacomb.Stop(ctx, &a.root) //nolint:errcheck // some tests fail it
		a.ctx = <-started
		a.collector.Watch(&a.root)
		test(a)
	})
}

// scrape returns the value of each series, by its name as PromQL would write it.
func (a *app) scrape() map[string]float64 {
	synctest.Wait()
	families, err := a.registry.Gather()
	require.NoError(a, err)
	values := make(map[string]float64)
	for _, f := range families {
		for _, m := range f.GetMetric() {
			var labels []string
			for _, l := range m.GetLabel() {
				labels = append(labels, fmt.Sprintf("%s=%q", l.GetName(), l.GetValue()))
			}
			name := f.GetName()
			if labels != nil {
				name += "{" + strings.Join(labels, ",") + "}"
			}
			values[name] = m.GetCounter().GetValue() + m.GetGauge().GetValue()
		}
	}
	return values
}

// expect checks that the series exist, and have these values.
func (a *app) expect(want map[string]float64) {
	a.Helper()
	all, got := a.scrape(), make(map[string]float64)
	for name := range want {
		if value, ok := all[name]; ok {
			got[name] = value
		}
	}
	require.Equal(a, want, got)
}

// expectCounts checks a group's starts, failures, panics and retries.
func (a *app) expectCounts(group string, starts, failures, panics, retries float64) {
	a.Helper()
	series := func(name string) string { return fmt.Sprintf("sexton_worker_%s_total{group=%q}", name, group) }
	a.expect(map[string]float64{series("starts"): starts, series("failures"): failures, series("panics"): panics, series("retries"): retries})
}

func (a *app) add(w catacomb.Worker) { require.NoError(a, a.root.Add(w)) }

// manifold keeps "app/engine/worker" running. Each run calls end after it has been up for life.
func (a *app) manifold(life time.Duration, end func() error) {
	engine, err := dependency.NewEngine(a.ctx, dependency.Config{Backoff: retry.Backoff{Initial: time.Second, Jitter: retry.NoJitter}})
	require.NoError(a, err)
	a.add(engine)
	require.NoError(a, engine.Install(dependency.Manifold[int]{
		Key: "worker",
		Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			return 0, c.Keep("loop", func(ctx context.Context) error {
				select {
				case <-time.After(life):
					return end()
				case <-ctx.Done():
					return nil
				}
			})
		},
	}))
}

// queue returns an inert queue called "jobs", with one worker.
func queue(handle func(ctx context.Context, key int) error) *retry.Queue[int] {
	return retry.NewQueue(retry.QueueConfig[int]{
		Name: "jobs", Workers: 1, Backoff: retry.Backoff{Initial: time.Minute, Max: time.Minute, Jitter: retry.NoJitter},
		Handle: func(ctx context.Context, key int) (time.Duration, error) { return 0, handle(ctx, key) },
	})
}

func blockUntilStopped(ctx context.Context, _ int) error {
	<-ctx.Done()
	return nil
}

// ledger starts one that sweeps each minute, and gives each owner a VM.
func (a *app) ledger(cloud *ledgertest.Provider, owners ...string) *ledger.Ledger {
	l := ledger.New(ledger.Config{ID: "prod", Store: new(ledgertest.Store), Kinds: cloud.Kinds(time.Minute, time.Minute), SweepEvery: time.Minute})
	a.add(l)
	for _, owner := range owners {
		_, err := l.Create(a.ctx, owner, ledgertest.VM, "main", cloud.Create)
		require.NoError(a, err)
	}
	return l
}

// troubledLedger has a release that cannot finish, two strays and a missing resource.
func (a *app) troubledLedger() {
	cloud := ledgertest.NewProvider(1)
	l := a.ledger(cloud, "released", "reclaimed")
	for _, owner := range []string{"unknown-1", "unknown-2"} {
		_, err := cloud.Create(a.ctx, ledger.Resource{Owner: owner, Kind: ledgertest.VM, Token: owner})
		require.NoError(a, err)
	}
	for _, kind := range cloud.Kinds(time.Minute, time.Minute) {
		if kind.Name == ledgertest.VM {
			require.NoError(a, kind.Delete(a.ctx, cloud.Resources("reclaimed")[0]))
		}
	}
	cloud.SetFaults(ledgertest.Faults{LostDelete: 1})
	require.ErrorIs(a, l.TryRelease(a.ctx, "released"), ledger.ErrPending)
}

type reporterFunc func() catacomb.Report

func (f reporterFunc) Report() catacomb.Report { return f() }
