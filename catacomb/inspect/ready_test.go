package inspect_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

func TestReadyAsksAboutEachManifoldOrTheGivenPaths(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		elected := make(chan struct{})
		leader := manifold("leader", nil)
		leader.Start = func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) { <-elected; return 0, nil }
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(newEngine(t, manifold("api", nil), leader, manifold("work", nil, leader.Key))))
		synctest.Wait()

		began := time.Now()
		assertFails(t, inspect.Ready(root), "app/engine/leader is starting\napp/engine/work is waiting")
		assertFails(t, inspect.Ready(root, "app/engine/api", "app/engine/work"), "app/engine/work is waiting")
		assertFails(t, inspect.Ready(root, "app/engine/apo"), `no worker has the path "app/engine/apo"`)
		assert.Equal(t, "ok\n", body(t, inspect.Ready(root, "app/engine/api", "engine/api"), ""))
		assert.Zero(t, time.Since(began), "it never waits")

		close(elected)
		synctest.Wait()
		assert.Equal(t, "ok\n", body(t, inspect.Ready(root), ""))
		root.Kill()
		assert.Equal(t, http.StatusServiceUnavailable, get(inspect.Ready(root), "").Code)
	})
}

func TestReadyIgnoresASetsMembersUnlessAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenants := dependency.NewSet(dependency.SetConfig[string, int, int]{
			Name: "tenants",
			Start: func(context.Context, *catacomb.Catacomb, string, int) (int, error) {
				return 0, errors.New("password hunter2")
			},
		})
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(tenants))
		require.NoError(t, tenants.Put("acme", 1))
		synctest.Wait()
		assert.Equal(t, "ok\n", body(t, inspect.Ready(root), ""))
		assertFails(t, inspect.Ready(root, "app/tenants/acme"), "app/tenants/acme is backing off")
	})
}

func TestReadyAsksAboutAnEngineInsideAMemberButNotInsideAGivenPath(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tenants := dependency.NewSet(dependency.SetConfig[string, int, *dependency.Engine]{
			Name: "tenants",
			Start: func(ctx context.Context, _ *catacomb.Catacomb, _ string, _ int) (*dependency.Engine, error) {
				e, err := dependency.NewEngine(ctx, dependency.Config{Name: "engine"})
				if err != nil {
					return nil, err
				}
				return e, e.Install(manifold("db", errors.New("refused")))
			},
		})
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(tenants))
		require.NoError(t, tenants.Put("acme", 1))
		synctest.Wait()
		assertFails(t, inspect.Ready(root), "app/tenants/acme/engine/db is backing off")
		assert.Equal(t, "ok\n", body(t, inspect.Ready(root, "tenants", "tenants/acme/engine"), ""))
	})
}

func TestReadyWaitsOutResetAfterOnlyAfterTwoFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		crash := make(chan error)
		api := manifold("api", nil)
		api.Backoff = retry.Backoff{Initial: time.Second, Factor: 1, Jitter: retry.NoJitter, ResetAfter: time.Minute}
		api.Start = func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
			return 0, c.Keep("serve", func(ctx context.Context) error {
				select {
				case err := <-crash:
					return err
				case <-ctx.Done():
					return nil
				}
			})
		}
		e := newEngine(t, api)
		ready, inside := inspect.Ready(e), inspect.Ready(e, "api/serve")

		crash <- errors.New("boom")
		time.Sleep(2 * time.Second)
		assert.Equal(t, "ok\n", body(t, ready, ""))

		crash <- errors.New("boom")
		time.Sleep(time.Minute) // the first second of which is its backoff
		const why = "engine/api has failed 2 times in a row, and has not run for long since"
		assertFails(t, ready, why)
		assertFails(t, inside, why)
		time.Sleep(time.Second)
		assert.Equal(t, "ok\n", body(t, ready, ""))
		assert.Equal(t, "ok\n", body(t, inside, ""))
	})
}

func TestWatcherThatWaitsToReconnectIsNotReady(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(watcher.New(watcher.Config[int]{
			Name: "events", Reconnect: new(retry.Backoff),
			Source: func(context.Context, *watcher.Sink[int]) error { return errors.New("reset") },
		})))
		synctest.Wait()
		assertFails(t, inspect.Ready(root, "events"), "app/events is backing off")
	})
}

func TestRootThatIsNotRunningOrNotAnsweringIsNotReady(t *testing.T) {
	assertFails(t, inspect.Ready(fixed{Name: "app", State: "inert"}), "app is inert")
	assertFails(t, inspect.Ready(fixed{Name: "app", State: "dying", Children: []report{running("api")}}, "app/api"), "app is dying")
	assertFails(t, inspect.Ready(draining{invoke(t.Context(), t, "app", nil)}), "app is stopping")
	assertFails(t, inspect.Ready(reporterFunc(func() report { panic("hunter2") })), "inspect_test.reporterFunc gave no report")
}

func TestProbeGivesTenReasons(t *testing.T) {
	var manifolds []report
	for i := range 25 {
		manifolds = append(manifolds, node(fmt.Sprint("m", i), "waiting", "db"))
	}
	text := get(inspect.Ready(app(manifolds...)), "").Body.String()
	assert.True(t, strings.HasSuffix(text, "app/m9 is waiting\nand 15 more\n"), text)
}
