package metrics_test

import (
	"context"
	"os"
	"regexp"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/metrics"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/lockorder/lockordertest"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

const notAnswering = `sexton_problems{kind="not answering",severity="critical"}`

func TestEveryMetricPassesTheLinterAndIsInTheManual(t *testing.T) {
	inApp(t, func(a *app) {
		a.add(queue(blockUntilStopped))
		families, err := a.registry.Gather()
		require.NoError(a, err)
		problems, err := promlint.NewWithMetricFamilies(families).Lint()
		require.NoError(a, err)
		assert.Empty(a, problems)

		manual, err := os.ReadFile("../../docs/metrics.md")
		require.NoError(a, err)
		var given, documented []string
		for _, f := range families {
			given = append(given, f.GetName())
		}
		for _, row := range regexp.MustCompile("(?m)^\\| `(sexton_\\w+)`").FindAllSubmatch(manual, -1) {
			documented = append(documented, string(row[1]))
		}
		assert.ElementsMatch(a, given, documented)
	})
}

func TestWorkersAndProblemsFollowTheReport(t *testing.T) {
	inApp(t, func(a *app) {
		const failed = `sexton_problems{kind="failed",severity="critical"}`
		a.manifold(time.Minute, func() error { return retry.Permanent(errBoom) })
		a.expect(map[string]float64{`sexton_workers{state="running"}`: 4, `sexton_workers{state="failed"}`: 0, failed: 0})
		time.Sleep(2 * time.Minute)
		a.expect(map[string]float64{`sexton_workers{state="running"}`: 2, `sexton_workers{state="failed"}`: 1, failed: 1})
	})
}

func TestAProgramsOwnStatesAddNoSeries(t *testing.T) {
	inApp(t, func(a *app) {
		before := len(a.scrape())
		a.collector.Watch(reporterFunc(func() catacomb.Report {
			return catacomb.Report{State: "at 41%", Children: []catacomb.Report{{State: "\xff", Details: map[string]any{"strays": "many"}}}}
		}))
		a.expect(map[string]float64{`sexton_workers{state="other"}`: 2})
		assert.Len(a, a.scrape(), before)
	})
}

func TestAQueuesDepthOldestKeyAndFailingKeys(t *testing.T) {
	inApp(t, func(a *app) {
		q := queue(func(ctx context.Context, key int) error {
			if key == 0 {
				return errBoom
			}
			return blockUntilStopped(ctx, key)
		})
		a.add(q)
		require.NoError(a, q.Add(0, 1, 2, 3))
		time.Sleep(40 * time.Second)
		a.expect(map[string]float64{
			`sexton_queue_depth{group="app/jobs"}`:                  2,
			`sexton_queue_oldest_key_age_seconds{group="app/jobs"}`: 40,
			`sexton_queue_failing_keys{group="app/jobs"}`:           1,
		})
	})
}

func TestAQueueHasTheGroupOfItsEventsWhereItsReportHasAnotherPath(t *testing.T) {
	for name, group := range map[string]string{
		"the watched root has an owner": "app/region/tenants/*/jobs",
		"a task's context":              "app/setup/region/tenants/*/jobs",
		"an outer context":              "region/tenants/*/jobs",
	} {
		t.Run(name, func(t *testing.T) {
			inApp(t, func(a *app) {
				tenants := dependency.NewSet(dependency.SetConfig[int, int, int]{Name: "tenants", Start: startBusyQueue})
				ctx := a.ctx
				switch name {
				case "the watched root has an owner":
					observer := metrics.New()
					a.registry = prometheus.NewPedanticRegistry()
					require.NoError(a, a.registry.Register(observer))
					ctx = catacomb.WithObserver(ctx, observer.Observe)
					observer.Watch(tenants)
				case "a task's context":
					started := make(chan context.Context)
					require.NoError(a, a.root.Go("setup", func(ctx context.Context) error {
						started <- ctx
						return blockUntilStopped(ctx, 0)
					}))
					ctx = <-started
				case "an outer context":
					ctx = catacomb.WithObserver(a.Context(), a.collector.Observe)
				}
				region := new(catacomb.Catacomb)
				require.NoError(a, catacomb.Invoke(ctx, catacomb.Plan{Name: "region", Site: region, Init: []catacomb.Worker{tenants}}))
				a.add(region)

				require.NoError(a, tenants.Put(0, 0))
				one := len(a.scrape())
				for n := range 20 {
					require.NoError(a, tenants.Put(n, 0))
				}
				assert.Equal(a, one, len(a.scrape()), "series")
				a.expect(map[string]float64{`sexton_queue_depth{group="` + group + `"}`: 20})
			})
		})
	}
}

// startBusyQueue starts a queue in which one key waits.
func startBusyQueue(_ context.Context, c *catacomb.Catacomb, _, _ int) (int, error) {
	q := queue(blockUntilStopped)
	if err := c.Add(q); err != nil {
		return 0, err
	}
	return 0, q.Add(1, 2)
}

// A restated worker reports a state of its own choosing, and leaves the time as it is.
type restated struct {
	*catacomb.Catacomb
	state string
}

func (w restated) Report() catacomb.Report {
	return catacomb.Report{Name: "w", State: w.state, Since: w.Catacomb.Report().Since}
}

func TestARootIsStuckByItsCatacombAndNotByWhatItSays(t *testing.T) {
	inApp(t, func(a *app) {
		const stuck = `sexton_problems{kind="stuck stopping",severity="critical"}`
		a.collector.Watch(restated{&a.root, "stopping"})
		time.Sleep(time.Hour)
		a.expect(map[string]float64{stuck: 0})

		release := make(chan struct{})
		defer close(release)
		w := restated{new(catacomb.Catacomb), "running"}
		apart := catacomb.WithLogger(a.Context(), catacomb.Logger(a.ctx)) // or it is in the app's report too
		require.NoError(a, catacomb.Invoke(apart, catacomb.Plan{Site: w.Catacomb, Name: "w", Work: func(context.Context) error {
			<-release
			return nil
		}}))
		a.collector.Watch(w)
		synctest.Wait()
		w.Kill()
		time.Sleep(time.Minute)
		a.expect(map[string]float64{stuck: 1})
	})
}

func TestALedgersReleasesStraysAndMissing(t *testing.T) {
	inApp(t, func(a *app) {
		a.ledger(ledgertest.NewProvider(1), "healthy")
		a.expect(map[string]float64{
			"sexton_ledger_releases": 0, "sexton_ledger_oldest_release_age_seconds": 0, "sexton_ledger_strays": 0, "sexton_ledger_missing": 0,
		})
		a.troubledLedger()
		time.Sleep(10 * time.Minute)
		a.expect(map[string]float64{
			"sexton_ledger_releases": 1, "sexton_ledger_oldest_release_age_seconds": 600, "sexton_ledger_strays": 2, "sexton_ledger_missing": 1,
		})
	})
}

func invertLocks() {
	var a, b lockorder.Mutex
	for _, order := range [][2]*lockorder.Mutex{{&a, &b}, {&b, &a}} {
		order[0].Lock()
		order[1].Lock()
		order[1].Unlock() //nolint:staticcheck // only the order matters
		order[0].Unlock()
	}
}

func TestLockViolationsAreCountedFromZero(t *testing.T) {
	lockordertest.Record(t)
	inApp(t, func(a *app) {
		a.expect(map[string]float64{`sexton_lock_violations_total{kind="Inversion"}`: 0, `sexton_lock_violations_total{kind="Stuck"}`: 0})
		invertLocks()
		a.expect(map[string]float64{`sexton_lock_violations_total{kind="Inversion"}`: 1})
	})
}

func TestAScrapeDoesNotWaitForRootsThatHang(t *testing.T) {
	inApp(t, func(a *app) {
		var calls atomic.Int32
		var hang atomic.Bool
		release := make(chan struct{})
		for range 5 {
			a.collector.Watch(reporterFunc(func() catacomb.Report {
				if hang.Load() {
					calls.Add(1)
					<-release
				}
				return catacomb.Report{State: "running"}
			}))
		}
		a.expect(map[string]float64{notAnswering: 0, `sexton_workers{state="running"}`: 6})

		hang.Store(true)
		for range 10 {
			began := time.Now()
			a.expect(map[string]float64{notAnswering: 5, `sexton_workers{state="running"}`: 6})
			assert.Less(a, time.Since(began), 2*time.Second)
		}
		assert.EqualValues(a, 5, calls.Load(), "scrapes must not pile up goroutines")
		close(release)
		a.expect(map[string]float64{notAnswering: 0})
	})
}

func TestARootThatPanicsOrIsNilIsAProblem(t *testing.T) {
	inApp(t, func(a *app) {
		a.collector.Watch(nil)
		a.collector.Watch((*catacomb.Catacomb)(nil))
		a.collector.Watch(reporterFunc(func() catacomb.Report { panic("bug") }))
		a.expect(map[string]float64{notAnswering: 3, `sexton_workers{state="running"}`: 1})
	})
}

func TestARootCountsOnceAndADeadOneMakesWayForTheNext(t *testing.T) {
	inApp(t, func(a *app) {
		const dead = `sexton_problems{kind="dead",severity="critical"}`
		a.collector.Watch(&a.root)
		require.NoError(a, catacomb.Stop(a.Context(), &a.root))
		a.expect(map[string]float64{dead: 1})
		a.collector.Watch(reporterFunc(func() catacomb.Report { return catacomb.Report{State: "running"} }))
		a.expect(map[string]float64{dead: 0, `sexton_workers{state="dead"}`: 0, `sexton_workers{state="running"}`: 1})
	})
}

func TestEveryAlertIsInTheManual(t *testing.T) {
	rules, err := os.ReadFile("alerts.yaml")
	require.NoError(t, err)
	manual, err := os.ReadFile("../../docs/metrics.md")
	require.NoError(t, err)
	names := regexp.MustCompile(`Sexton[A-Z]\w+`)
	distinct := func(text []byte) []string {
		return slices.Compact(slices.Sorted(slices.Values(names.FindAllString(string(text), -1))))
	}
	assert.Equal(t, distinct(rules), distinct(manual))
}
