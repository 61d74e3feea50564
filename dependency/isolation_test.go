package dependency_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

// A faultyWorker misbehaves in one of its methods.
type faultyWorker struct {
	foreign
	in func(method string)
}

func (u faultyWorker) Kill() {
	u.foreign.Kill()
	u.in("Kill")
}

func (u faultyWorker) Report() catacomb.Report {
	u.in("Report")
	return catacomb.Report{}
}

type hookedHandler struct {
	slog.Handler
	hook func()
}

func (h hookedHandler) Enabled(context.Context, slog.Level) bool  { return true }
func (h hookedHandler) WithAttrs([]slog.Attr) slog.Handler        { return h }
func (h hookedHandler) Handle(context.Context, slog.Record) error { h.hook(); return nil }

func TestUserCodeNeverFreezesTheEngine(t *testing.T) {
	for _, method := range []string{"Start", "Filter", "Kill", "Report", "log"} {
		for _, how := range []string{"blocks", "panics", "exits"} {
			t.Run(method+" "+how, func(t *testing.T) {
				withEngine(t, func(r *fixture) {
					release := make(chan struct{})
					var reached atomic.Bool
					in := func(m string) {
						if m != method {
							return
						}
						switch reached.Store(true); how {
						case "panics":
							panic(errBoom)
						case "exits":
							runtime.Goexit()
						}
						<-release
					}
					ctx := catacomb.WithLogger(r.ctx, slog.New(hookedHandler{slog.DiscardHandler, func() { in("log") }}))
					e, err := dependency.NewEngine(ctx, dependency.Config{Backoff: exact})
					require.NoError(r, err)

					bad := workerManifold("bad", nil, func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (catacomb.Worker, error) {
						in("Start")
						return faultyWorker{newForeign(), in}, c.Go("fail", func(context.Context) error {
							time.Sleep(time.Second)
							return errBoom
						})
					})
					bad.Filter = func(err error) error {
						in("Filter")
						return err
					}
					require.NoError(r, e.Install(bad))
					synctest.Wait()
					assert.Len(r, e.Report().Children, 1)
					sleep(2 * time.Second)
					require.True(r, reached.Load())

					began := time.Now()
					require.NoError(r, e.Install(r.traced("a", nil), r.traced("b", keys("a"))))
					require.NoError(r, e.Ready(r.ctx, key("b")))
					require.NoError(r, e.Restart(key("a")))
					require.NoError(r, e.Ready(r.ctx, key("b")))
					require.NoError(r, e.Uninstall(r.ctx, key("a")))
					assert.Len(r, e.Status(), 2)
					assert.Len(r, e.Report().Children, 2)
					assert.Less(r, time.Since(began), time.Second)

					close(release)
					assert.NotErrorAs(r, catacomb.Stop(r.within(time.Minute), e), new(*catacomb.StuckError))
					sleep(time.Minute)
				})
			})
		}
	}
}

func TestBlockedFilterIsNamedByTheShutdown(t *testing.T) {
	withEngine(t, func(r *fixture) {
		m := r.traced("a", nil, fails(errBoom))
		m.Filter = func(err error) error {
			time.Sleep(time.Minute)
			return err
		}
		r.install(m)
		var stuck *catacomb.StuckError
		require.ErrorAs(r, catacomb.Stop(r.within(time.Second), r.Engine), &stuck)
		require.Len(r, stuck.Workers, 1)
		assert.Equal(r, "e/a", stuck.Workers[0].Path)
		assert.Equal(r, "in Filter", stuck.Workers[0].Status)
	})
}

func TestADayOfBadCredentials(t *testing.T) {
	withEngine(t, func(r *fixture) {
		var open atomic.Int64
		var refusal atomic.Pointer[error]
		errDenied := errors.New("credentials refused")
		refusal.Store(&errDenied)
		source := func(ctx context.Context, _ *watcher.Sink[int]) error {
			open.Add(1)
			defer open.Add(-1)
			<-ctx.Done()
			return ctx.Err()
		}
		r.install(r.traced("credentials", nil), manifold{Key: "provisioner", Inputs: keys("credentials"),
			Start: func(_ context.Context, c *catacomb.Catacomb, in dependency.Inputs) (int, error) {
				for range 3 {
					if err := c.Add(watcher.New(watcher.Config[int]{Source: source})); err != nil {
						return 0, err
					}
				}
				if key("credentials").From(in) == 1 {
					return 0, *refusal.Load()
				}
				return 0, nil
			}})

		sleep(time.Hour)
		goroutines, heap := runtime.NumGoroutine(), testutil.LiveHeap()
		for range 23 {
			sleep(time.Hour)
			assert.Equal(r, time.Minute, r.delay("provisioner"))
			assert.ErrorIs(r, r.status("provisioner").LastError, errDenied)
			assert.True(r, r.status("provisioner").NextStart.After(time.Now()))
			assert.Zero(r, open.Load())
		}
		assert.Greater(r, r.status("provisioner").Starts, 1400)
		assert.LessOrEqual(r, runtime.NumGoroutine(), goroutines+5)
		assert.Less(r, testutil.LiveHeap()-heap, int64(200_000), "a leak of one run each time would be megabytes")
		assert.InDelta(r, 30, len(r.log.Entries()), 6)

		revoked := retry.Permanent(errDenied)
		refusal.Store(&revoked)
		sleep(time.Hour)
		assert.Equal(r, dependency.Failed, r.state("provisioner"))
		assert.Len(r, r.log.Find("parked"), 1)

		require.NoError(r, r.Restart(key("credentials")))
		assert.Equal(r, dependency.Running, r.state("provisioner"))
		assert.EqualValues(r, 3, open.Load())
	})
}

func TestOneOfAThousandTenantsDisturbsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testutil.LogRecorder
		trouble, release := make(chan struct{}), make(chan struct{})
		const failing, panicking, hanging, fatal = 0, 1, 2, 3
		tenants := dependency.NewSet(dependency.SetConfig[int, int, *dependency.Engine]{
			Backoff: exact,
			Start: func(ctx context.Context, _ *catacomb.Catacomb, id, _ int) (*dependency.Engine, error) {
				e, err := dependency.NewEngine(catacomb.WithLogger(ctx, log.Logger()), dependency.Config{Backoff: exact})
				if err != nil {
					return nil, err
				}
				return e, e.Install(manifold{Key: "loop", Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
					if id > fatal {
						return id, nil
					}
					return id, c.Keep("trouble", func(context.Context) error {
						switch <-trouble; id {
						case panicking:
							panic("tenant")
						case hanging:
							<-release
						case fatal:
							return dependency.Fatal(errBoom)
						}
						return errBoom
					})
				}})
			},
		})
		catacombtest.Own(t, tenants)
		for id := range 1000 {
			require.NoError(t, tenants.Put(id, 0))
		}
		synctest.Wait()
		close(trouble)
		require.NoError(t, tenants.Put(hanging, 1))
		sleep(90 * time.Second)

		statuses := tenants.Status()
		assert.Equal(t, dependency.Stopping, statuses[hanging].State)
		assert.Equal(t, dependency.BackingOff, statuses[fatal].State)
		for id := range 1000 {
			if id == hanging || id == fatal {
				continue
			}
			require.Equal(t, 1, statuses[id].Starts)
			e, err := tenants.Get(t.Context(), id)
			require.NoError(t, err)
			require.Equal(t, id > fatal, e.Status()["loop"].Starts == 1, fmt.Sprint(id, e.Status()))
		}
		assert.NotEmpty(t, log.Find("set/2/engine/loop/trouble"), "the one that hangs is named")
		assert.Len(t, tenants.Report().Children, 1000)
		close(release)
		synctest.Wait()
	})
}
