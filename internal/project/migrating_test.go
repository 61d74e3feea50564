package project_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	jujucatacomb "github.com/sexton/sexton/internal/project/testdata/juju/catacomb"
	jujudep "github.com/sexton/sexton/internal/project/testdata/juju/dependency"
	"github.com/sexton/sexton/internal/testutil"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

var errRevoked = errors.New("token revoked")

func TestAWatcherAddedToAnotherLibrarysCatacombSaysWhyItFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c jujucatacomb.Catacomb
		c.Start(func() error {
			err := c.Add(new(watcher.Value[string]).Watch("zones"))
			<-c.Dying()
			return err
		})
		assert.ErrorIs(t, c.Wait(), catacomb.ErrUnregistered)
		assert.ErrorContains(t, c.Wait(), "of a Sexton catacomb; another library's cannot start it")
	})
}

func TestAnActivatedWatcherIsAChildOfAForeignOwner(t *testing.T) {
	type scene struct {
		*jujuReader
		source *watchertest.Fake[string]
		zones  catacomb.Worker
	}
	for name, end := range map[string]func(*testing.T, scene){
		"it stops with its owner": func(t *testing.T, s scene) {
			s.catacomb.Kill(nil)
			assert.NoError(t, s.catacomb.Wait())
			assert.NoError(t, s.zones.Wait())
		},
		"its failure is its owner's": func(t *testing.T, s scene) {
			s.source.End(t, errRevoked)
			assert.EqualError(t, s.catacomb.Wait(), "reader/zones: token revoked")
			assert.ErrorIs(t, s.catacomb.Wait(), errRevoked)
		},
		"its owner carries on without it": func(t *testing.T, s scene) {
			s.zones.Kill()
			synctest.Wait()
			s.catacomb.Kill(errRevoked)
			assert.Equal(t, errRevoked, s.catacomb.Wait())
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var source watchertest.Fake[string]
				zones := watcher.New(watcher.Config[string]{Name: "zones", Source: source.Source})
				applied := make(chan string)
				r := &jujuReader{apply: func(zone string) { applied <- zone }}
				ctx, cancel := context.WithCancel(catacombtest.Context(t))
				cancel() // as that of a start function may be
				r.catacomb.Start(func() error { return r.loop(ctx, zones) })
				source.Send(t, "east")
				assert.Equal(t, "east", <-applied)
				end(t, scene{r, &source, zones})
			})
		})
	}
}

func TestActivatingServesASetTooAndEndsWithIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		set := newRunner(nil)
		active, err := activate(catacombtest.Context(t), "runner", set)
		require.NoError(t, err)
		assert.NoError(t, set.Put("unit", nil))
		set.Kill()
		assert.NoError(t, active.Wait())
	})
}

// An oldWorker is built on Juju's catacomb.
type oldWorker struct {
	catacomb jujucatacomb.Catacomb
	address  string
}

// newOldWorker returns a worker that gives onStop when it is killed.
func newOldWorker(address string, onStop error) *oldWorker {
	w := &oldWorker{address: address}
	w.catacomb.Start(func() error {
		<-w.catacomb.Dying()
		return onStop
	})
	return w
}

func (w *oldWorker) Kill()                  { w.catacomb.Kill(nil) }
func (w *oldWorker) Wait() error            { return w.catacomb.Wait() }
func (w *oldWorker) Report() map[string]any { return map[string]any{"address": w.address} }

// oldAgent has an API connection, and a uniter that needs its address.
func oldAgent() jujudep.Manifolds {
	var dials atomic.Int32
	return jujudep.Manifolds{
		"api": {
			Start: func(context.Context, jujudep.Getter) (jujucatacomb.Worker, error) {
				return newOldWorker(fmt.Sprint("controller-", dials.Add(1)), nil), nil
			},
			Output: func(in jujucatacomb.Worker, out any) error {
				*out.(*string) = in.(*oldWorker).address
				return nil
			},
		},
		"uniter": {
			Inputs: []string{"api"},
			Start: func(_ context.Context, getter jujudep.Getter) (jujucatacomb.Worker, error) {
				var address string
				if err := getter.Get("api", &address); err != nil {
					return nil, fmt.Errorf("getting the API: %w", err)
				}
				return newOldWorker("via "+address, nil), nil
			},
			Filter: func(err error) error {
				if errors.Is(err, errRevoked) {
					return jujudep.ErrBounce
				}
				return err
			},
		},
	}
}

func engineOf(t *testing.T, manifolds ...dependency.AnyManifold) *dependency.Engine {
	t.Helper()
	engine, err := dependency.NewEngine(catacombtest.Context(t), dependency.Config{})
	require.NoError(t, err)
	catacombtest.Own(t, engine)
	require.NoError(t, engine.Install(manifolds...))
	synctest.Wait()
	return engine
}

func oldWorkerOf(t *testing.T, engine *dependency.Engine, key jujuKey) *oldWorker {
	t.Helper()
	synctest.Wait()
	w, err := key.Get(t.Context(), engine)
	require.NoError(t, err)
	return w.(*oldWorker)
}

func TestAJujuManifoldRestsWithoutItsInputAndFollowsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := oldAgent()
		engine := engineOf(t, fromJuju(all, "uniter"))
		assert.Equal(t, dependency.Resting, engine.Status()["uniter"].State)

		require.NoError(t, engine.Install(fromJuju(all, "api")))
		assert.Equal(t, "via controller-1", oldWorkerOf(t, engine, "uniter").address)

		oldWorkerOf(t, engine, "api").catacomb.Kill(errRevoked)
		time.Sleep(time.Second)
		assert.Contains(t, engine.Report().String(), "address=via controller-2")
	})
}

func TestAJujuManifoldsRequestsAreObeyed(t *testing.T) {
	for end, want := range map[error]dependency.State{
		jujudep.ErrBounce:    dependency.Running,
		errRevoked:           dependency.Running, // by its own Filter
		jujudep.ErrMissing:   dependency.Resting,
		jujudep.ErrUninstall: "",
		errors.New("other"):  dependency.BackingOff,
		nil:                  dependency.Resting,
	} {
		synctest.Test(t, func(t *testing.T) {
			all := oldAgent()
			engine := engineOf(t, fromJuju(all, "api"), fromJuju(all, "uniter"))
			time.Sleep(time.Minute)
			oldWorkerOf(t, engine, "uniter").catacomb.Kill(end)
			synctest.Wait()
			assert.Equal(t, want, engine.Status()["uniter"].State, "after %v", end)
		})
	}
}

func TestAJujuManifoldGetsOnlyWhatItDeclaredAndWhatHasAnOutput(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all, got := oldAgent(), []error(nil)
		all["probe"] = jujudep.Manifold{
			Inputs: []string{"uniter"},
			Start: func(_ context.Context, g jujudep.Getter) (jujucatacomb.Worker, error) {
				got = []error{g.Get("uniter", nil), g.Get("uniter", new(string)), g.Get("api", nil)}
				return nil, jujudep.ErrUninstall
			},
		}
		require.NoError(t, engineOf(t, fromJuju(all, "api"), fromJuju(all, "uniter")).Install(fromJuju(all, "probe")))
		synctest.Wait()
		assert.Equal(t, []error{nil, jujudep.ErrMissing, jujudep.ErrMissing}, got)
	})
}

// The tests below are of what the page says that Sexton does differently.

func manifoldOf[T any](key dependency.Key[T], value T, err error) dependency.Manifold[T] {
	return dependency.Manifold[T]{Key: key, Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (T, error) {
		return value, err
	}}
}

func TestJujusRequestsArePlainFailuresWithoutAFilter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := engineOf(t, manifoldOf("old", 0, jujudep.ErrUninstall))
		assert.Equal(t, dependency.BackingOff, engine.Status()["old"].State)
	})
}

func TestAnEnginesWaitReturnsAnErrorFromStopping(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := engineOf(t, manifoldOf("old", newOldWorker("", errRevoked), nil))
		engine.Kill()
		assert.ErrorIs(t, catacombtest.Died(t, engine), errRevoked)
	})
}

func TestAnyErrDyingButJujusIsCleanWhileStopping(t *testing.T) {
	for onStop, clean := range map[error]bool{catacomb.ErrDying: true, new(jujucatacomb.Catacomb).ErrDying(): false} {
		var c catacomb.Catacomb
		require.NoError(t, catacomb.Invoke(t.Context(), catacomb.Plan{Site: &c, Work: func(ctx context.Context) error {
			<-ctx.Done()
			return onStop
		}}))
		assert.Equal(t, clean, catacomb.Stop(t.Context(), &c) == nil, onStop)
	}
}

func TestAManifoldOwnsAWorkerThatItReturnsUnlessItIsInAField(t *testing.T) {
	type borrowed struct{ worker *oldWorker }
	for _, owned := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			inner := newOldWorker("", nil)
			defer inner.Kill()
			var value any = borrowed{inner}
			if owned {
				value = inner
			}
			require.NoError(t, engineOf(t, manifoldOf("user", value, nil)).Uninstall(t.Context(), dependency.Key[any]("user")))
			select {
			case <-inner.catacomb.Dying():
				assert.True(t, owned)
			default:
				assert.False(t, owned)
			}
		})
	}
}

// newRunner returns a set of workers, each of which gives its spec when it is killed.
func newRunner(filter func(error) error) *dependency.Set[string, error, *oldWorker] {
	return dependency.NewSet(dependency.SetConfig[string, error, *oldWorker]{
		Filter: filter,
		Start: func(_ context.Context, _ *catacomb.Catacomb, _ string, onStop error) (*oldWorker, error) {
			return newOldWorker("", onStop), nil
		},
	})
}

func TestAFilterMakesASetBehaveAsARunner(t *testing.T) {
	asRunner := func(err error) error {
		if errors.Is(err, catacomb.ErrEnded) {
			return dependency.ErrUninstall
		}
		return dependency.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		plain, filtered := newRunner(nil), newRunner(asRunner)
		for _, set := range []*dependency.Set[string, error, *oldWorker]{plain, filtered} {
			catacombtest.Own(t, set)
		}
		end := func(set *dependency.Set[string, error, *oldWorker], err error) dependency.State {
			key := fmt.Sprint(err)
			require.NoError(t, set.Put(key, nil))
			w, _ := set.Get(t.Context(), key)
			w.catacomb.Kill(err)
			synctest.Wait()
			return set.Status()[key].State
		}
		assert.Equal(t, dependency.BackingOff, end(plain, nil))
		assert.Equal(t, dependency.BackingOff, end(plain, errRevoked))
		assert.Empty(t, end(filtered, nil))
		end(filtered, errRevoked)
		assert.ErrorIs(t, catacombtest.Died(t, filtered), errRevoked)
	})
}

func TestDeleteLogsTheErrorThatWaitingForTheWorkerGives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log testutil.LogRecorder
		set := newRunner(nil)
		active, err := activate(catacomb.WithLogger(t.Context(), log.Logger()), "runner", set)
		require.NoError(t, err)
		catacombtest.Own(t, active)
		require.NoError(t, set.Put("unit", errRevoked))
		w, err := set.Get(t.Context(), "unit")
		require.NoError(t, err)
		assert.NoError(t, set.Delete("unit"))
		assert.Equal(t, errRevoked, w.Wait())
		synctest.Wait()
		assert.Len(t, log.Find(errRevoked.Error()), 1)
	})
}

func TestTheRecipeForErrgroupReturnsTheFailureAndNotItsEffects(t *testing.T) {
	err := fetchAll(t.Context(), []string{"a", "b"}, func(ctx context.Context, url string) error {
		if url == "b" {
			return errRevoked
		}
		<-ctx.Done()
		return ctx.Err()
	})
	assert.EqualError(t, err, "fetch/b: token revoked")
}

func TestTheRecipeForAWorkqueueRetriesAKeyUntilItSucceeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		queue := newPodQueue(func(context.Context, string) error {
			if calls.Add(1) < 3 {
				return errRevoked
			}
			return nil
		})
		catacombtest.Own(t, queue)
		require.NoError(t, queue.Add("default/web-0"))
		time.Sleep(16 * time.Millisecond) // 5 ms and then 10
		assert.EqualValues(t, 3, calls.Load())
		time.Sleep(time.Hour)
		assert.EqualValues(t, 3, calls.Load())
	})
}
