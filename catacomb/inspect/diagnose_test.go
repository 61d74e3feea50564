package inspect_test

import (
	"context"
	"errors"
	"fmt"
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
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
	"github.com/sexton/sexton/watcher"
)

func kinds(problems []problem) []string {
	var list []string
	for _, p := range problems {
		list = append(list, p.Kind+" "+p.Path)
	}
	return list
}

func crashLoop(since time.Time) details {
	return details{"starts": 8, "restarts": 7, "restartingSince": since, "restartCause": "app/w: exit status 137"}
}

func TestWhatCountsAsAProblem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		now, old := time.Now(), ago(time.Hour)
		for name, c := range map[string]struct {
			w    report
			want string
		}{
			"running":              {report{State: "running", Since: old}, ""},
			"parked":               {report{State: "failed"}, "failed"},
			"in backoff":           {report{State: "backing off"}, "backing off"},
			"reconnecting":         {report{State: "running", Error: "EOF", Details: details{"nextStart": now}}, "backing off"},
			"just dying":           {report{State: "dying", Since: ago(5 * time.Second)}, ""},
			"long dying":           {report{State: "dying", Since: ago(6 * time.Second)}, "stuck stopping"},
			"long stopping":        {report{State: "stopping", Since: old}, "stuck stopping"},
			"stops after others":   {report{State: "stopping", Since: old, Details: details{"stopsAfter": 1}}, ""},
			"its turn has come":    {report{State: "stopping", Since: old, Details: details{"unblockedAt": now}}, ""},
			"dying, age unknown":   {report{State: "dying"}, ""},
			"dying of an error":    {report{State: "dying", Since: now, Error: "boom"}, "failing"},
			"dead of an error":     {report{State: "dead", Error: "boom"}, "dead"},
			"finished":             {report{State: "dead"}, ""},
			"short wait":           {report{State: "running", Details: details{"waitingSince": ago(9 * time.Second)}}, ""},
			"long wait":            {report{State: "running", Details: details{"waitingSince": old}}, "waiting"},
			"just starting":        {report{State: "starting", Since: now}, ""},
			"standby":              {report{State: "starting", Since: old}, "waiting"},
			"once the leader":      {report{State: "starting", Since: old, Error: "lost", Details: details{"failures": 1}}, "waiting"},
			"slow retry":           {report{State: "starting", Since: old, Error: "timeout", Details: details{"failures": 9}}, "failing"},
			"restart, old error":   {report{State: "starting", Since: now, Error: "once", Details: details{"starts": 3}}, ""},
			"up after a crash":     {report{State: "running", Details: details{"starts": 3, "failures": 2}}, "recovering"},
			"a counter of its own": {report{State: "running", Details: details{"failures": 2}}, ""},
			"long resting":         {report{State: "resting", Since: old, Error: "missing"}, "waiting"},
			"stopped, old error":   {report{State: "stopped", Error: "once", Details: details{"failures": 1}}, ""},
			"input not installed":  {report{State: "waiting", Inputs: []string{"db"}}, "missing an input"},
			"optional input":       {report{State: "running", Inputs: []string{"db"}}, ""},
			"hung Reporter":        {report{State: "running", Details: details{"noAnswer": "hung"}}, "not answering"},
			"up in a crash loop":   {report{State: "running", Details: crashLoop(old)}, "restarting"},
			"starting in one":      {report{State: "starting", Since: now, Details: crashLoop(old)}, "restarting"},
			"down in one":          {report{State: "backing off", Details: crashLoop(old)}, "backing off"},
			"stopped after one":    {report{State: "stopped", Details: crashLoop(old)}, ""},
			"restarts of its own":  {report{State: "running", Details: details{"restarts": 7}}, ""},
			"details of odd types": {report{State: "running", Details: details{"failures": "many", "waitingSince": 3}}, ""},
		} {
			c.w.Name = "w"
			var want []string
			if c.want != "" {
				want = []string{c.want + " app/w"}
			}
			assert.Equal(t, want, kinds(decode(t, inspect.Handler(app(c.w)), "").Problems), name)
		}
	})
}

func TestOnlyTheInnermostCulpritIsAProblem(t *testing.T) {
	old := ago(time.Hour)
	h := inspect.Handler(app(
		report{Name: "slow", State: "dying", Since: old, Children: []report{{Name: "flush", State: "dying", Since: old}}},
		report{Name: "sick", State: "dying", Error: "app/sick: boom", Children: []report{{Name: "loop", State: "dying", Error: "boom"}}},
	))
	assert.Equal(t, []string{"stuck stopping app/slow/flush", "failing app/sick/loop"}, kinds(decode(t, h, "").Problems))
}

func manifold(name string, err error, inputs ...dependency.Input) dependency.Manifold[int] {
	return dependency.Manifold[int]{
		Key: dependency.Key[int](name), Inputs: inputs,
		Start: func(context.Context, *catacomb.Catacomb, dependency.Inputs) (int, error) { return 0, err },
	}
}

func TestRealFailuresComeFirstWithTheirHistory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type key = dependency.Key[int]
		backoff := retry.Backoff{Initial: 25 * time.Second, Factor: 1, Jitter: retry.NoJitter}
		var e *dependency.Engine
		var err error
		root := invoke(t.Context(), t, "app", func(ctx context.Context) error {
			e, err = dependency.NewEngine(ctx, dependency.Config{Name: "engine", Backoff: backoff})
			return retry.Until(ctx, "pod", retry.Wait{}, func(context.Context) (bool, string, error) { return false, "no volume", nil })
		})
		synctest.Wait()
		require.NoError(t, err)
		require.NoError(t, root.Add(e))
		require.NoError(t, e.Install(
			manifold("cloud", errors.New("token expired")),
			manifold("machines", nil, key("cloud")),
			manifold("firewall", nil, key("machines")),
			manifold("schema", retry.Permanent(errors.New("bad column"))),
			manifold("backup", nil, key("vault")),
		))
		require.NoError(t, root.Add(watcher.New(watcher.Config[int]{
			Name: "events", Reconnect: &backoff,
			Source: func(context.Context, *watcher.Sink[int]) error { return errors.New("reset") },
		})))
		time.Sleep(time.Minute)

		h := inspect.Handler(root)
		assert.Equal(t, []problem{
			{"failed", "app/engine/schema", "bad column"},
			{"missing an input", "app/engine/backup", "needs vault, which is not installed"},
			{"backing off", "app/engine/cloud", "token expired"},
			{"backing off", "app/events", "reset"},
			{"waiting", "app", "waiting for pod: no volume"},
		}, decode(t, h, "").Problems)

		assert.Contains(t, body(t, h, "?format=text"),
			"BACKING OFF: app/engine/cloud (for 1m 0s, 2 restarts, 3 failures in a row, next attempt in 15s)\n"+
				"    token expired\n    holds up machines, firewall\n")

		page := body(t, h, "")
		assert.Contains(t, page, "<h1>1 failed, 1 missing an input, 2 backing off, 1 waiting</h1>")
		assert.Less(t, strings.Index(page, `id="problems"`), strings.Index(page, `id="workers"`))
		for _, text := range []string{"token expired", "for 1m 0s", "2 restarts", "next attempt in 15s", "machines, firewall"} {
			assert.Contains(t, section(t, page, "problems"), text)
		}
		assert.Equal(t, []string{"backing off app/engine/cloud"}, kinds(decode(t, h, "&path=app/engine/firewall").Problems),
			"a waiting worker's page names the cause")
	})
}

func TestWorkersThatFailAlikeAreOneProblem(t *testing.T) {
	var set []report
	for i := range 300 {
		name := fmt.Sprintf("tenant-%c%c", 'a'+i/26, 'a'+i%26)
		err := fmt.Sprintf("dial %s at 10.0.0.%d: refused", name, i)
		if i%50 == 0 {
			err = fmt.Sprintf("status %d", 401+i%100*2)
		}
		set = append(set, report{Name: name, State: "backing off", Error: err})
	}
	h := inspect.Handler(app(running("set", set...)))

	text := body(t, h, "?format=text")
	assert.Contains(t, text, "BACKING OFF: 294 workers in app/set")
	assert.Equal(t, 7, strings.Count(text, "BACKING OFF"), "three of each status code are too few for a crowd")
	assert.Len(t, decode(t, h, "").Problems, 300, "a program is told of each")

	list := body(t, h, follow(t, body(t, h, ""), "list all 294"))
	assert.Contains(t, list, "1–100 of 294")
	assert.NotContains(t, list, "status 401")
}

func TestHeadlineOfATreeThatIsNotFailing(t *testing.T) {
	assert.Contains(t, body(t, inspect.Handler(app()), ""), "<h1>No problems</h1>")
	assert.Contains(t, body(t, inspect.Handler(new(catacomb.Catacomb)), ""), "<h1>No problems; inert</h1>")
	standby := app(report{Name: "leader", State: "starting", Since: ago(time.Hour)})
	assert.Contains(t, body(t, inspect.Handler(standby), ""), "<h1>Nothing is failing; 1 waiting</h1>")
}

func TestOnlyAWorkersOwnPathIsDroppedFromItsError(t *testing.T) {
	for err, want := range map[string]string{
		"app/config: denied":           "denied",
		"main/app/config: denied":      "denied",
		"/etc/config: denied":          "/etc/config: denied",
		"open /app/config: denied":     "open /app/config: denied",
		"app/config/watcher: no route": "app/config/watcher: no route",
	} {
		h := inspect.Handler(app(report{Name: "config", State: "failed", Error: err}))
		assert.Equal(t, want, decode(t, h, "").Problems[0].Reason)
	}
}

func TestOnlyRequiredInputsThatAreDownHoldAWorkerUp(t *testing.T) {
	h := inspect.Handler(app(
		running("db"), report{Name: "vault", State: "failed"}, report{Name: "metrics", State: "backing off"},
		report{
			Name: "api", State: "waiting", Inputs: []string{"db", "vault", "vault", "metrics"},
			Details: details{"blockedOn": []string{"vault", "vault"}},
		},
	))
	assert.Contains(t, body(t, h, "?format=text"), "    holds up api\n\nBACKING OFF: app/metrics\n\n")
	assert.Contains(t, section(t, body(t, h, ""), "workers"), ">for vault<")
}

func TestCauseInsideAnInputIsTiedToWhatWaitsForIt(t *testing.T) {
	old := ago(time.Hour)
	h := inspect.Handler(app(
		report{Name: "db", State: "stopping", Since: old, Children: []report{{Name: "pool", State: "dying", Since: old}}},
		report{Name: "api", State: "waiting", Since: old, Inputs: []string{"db"}},
	))
	assert.Contains(t, body(t, h, "?format=text"), "holds up api\n")
	assert.Equal(t, []string{"stuck stopping app/db/pool"}, kinds(decode(t, h, "&path=app/api").Problems))
}

func TestWorkerThatKeepsRestartingShowsItsCauseWhileUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := app(report{Name: "w", State: "running", Since: ago(4 * time.Second), Details: crashLoop(ago(time.Hour))})
		assert.Equal(t, []inspect.Problem{
			{Kind: "restarting", Severity: "warning", Path: "app/w", Since: ago(time.Hour), Reason: "exit status 137"},
		}, inspect.Problems(root))
		assert.Contains(t, body(t, inspect.Handler(root), "?format=text"), "RESTARTING: app/w (for 1h 0m, up for 4s, 7 restarts)\n")
		assert.Contains(t, section(t, body(t, inspect.Handler(root), ""), "workers"), `state warning">restarting<`)
	})
}

func TestCrashLoopOfAnyPeriodIsNeverOutOfSight(t *testing.T) {
	for _, period := range []time.Duration{time.Second, 12 * time.Second, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			m := manifold("agent", nil)
			m.Start = func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				return 0, c.Keep("process", func(ctx context.Context) error {
					ctx, cancel := context.WithTimeout(ctx, period)
					defer cancel()
					if <-ctx.Done(); errors.Is(ctx.Err(), context.Canceled) {
						return nil
					}
					return errors.New("out of memory")
				})
			}
			e, firstCrash := newEngine(t, m), time.Now().Add(period)
			time.Sleep(5 * period)
			for range 50 {
				time.Sleep(period / 7)
				synctest.Wait()
				problems := inspect.Problems(e)
				require.Len(t, problems, 1)
				require.Contains(t, problems[0].Reason, "out of memory")
				require.Equal(t, "warning", problems[0].Severity)
				require.Equal(t, firstCrash, problems[0].Since)
			}
		})
	}
}

func TestOutageCountsFromItsFirstFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := ago(3 * time.Hour)
		for _, w := range []report{
			{State: "backing off", Details: details{"failingSince": began}},
			{State: "backing off", Details: details{"failingSince": ago(time.Second), "restartingSince": began}},
			{State: "starting", Details: details{"failingSince": began, "failures": 9}},
			{State: "running", Details: details{"failingSince": began, "nextStart": time.Now()}},
			{State: "failed", Details: details{"failingSince": began}},
		} {
			w.Name, w.Since, w.Error = "w", ago(time.Second), "refused"
			assert.Equal(t, began, inspect.Problems(app(w))[0].Since, w)
			assert.Contains(t, section(t, body(t, inspect.Handler(app(w)), ""), "problems"), "for 3h 0m", w)
		}
	})
}

func TestWaitSaysWhenItNextTriesAndIsAWarningOnceOverdue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wait := func(name string, overdue bool) report {
			return report{Name: name, State: "running", Status: "waiting for " + name, Details: details{
				"waitingSince": ago(time.Minute), "nextTry": time.Now().Add(8 * time.Second), "overdue": overdue,
			}}
		}
		root := app(wait("pod", false), wait("delete", true))
		assert.Equal(t, []inspect.Problem{
			{Kind: "waiting", Severity: "warning", Path: "app/delete", Since: ago(time.Minute), Reason: "waiting for delete"},
			{Kind: "waiting", Severity: "notice", Path: "app/pod", Since: ago(time.Minute), Reason: "waiting for pod"},
		}, inspect.Problems(root))
		assert.Contains(t, body(t, inspect.Handler(root), ""), "<h1>1 waiting too long, 1 waiting</h1>")
		text := body(t, inspect.Handler(root), "?format=text")
		assert.Contains(t, text, "WAITING: app/delete (for 1m 0s, overdue, next attempt in 8s)")
		assert.Contains(t, text, "WAITING: app/pod (for 1m 0s, next attempt in 8s)")
	})
}

func TestStandbyHoldsUpItsDependentsAndItsFailingMemberDoesNot(t *testing.T) {
	for _, waitsForMembers := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			leader := manifold("leader", nil)
			leader.Start = func(ctx context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
				inner, err := dependency.NewEngine(ctx, dependency.Config{Name: "inner"})
				if err = errors.Join(err, c.Add(inner), inner.Install(manifold("member", errors.New("refused")))); err != nil {
					return 0, err
				}
				if waitsForMembers {
					return 0, inner.Ready(ctx)
				}
				return 0, untilDone(ctx)
			}
			h := inspect.Handler(newEngine(t, leader, manifold("work", nil, leader.Key)))
			time.Sleep(time.Minute)
			synctest.Wait()

			problems := strings.Split(body(t, h, "?format=text"), "\n\n")
			require.Contains(t, problems[0], "BACKING OFF: engine/leader/inner/member")
			assert.Equal(t, waitsForMembers, strings.Contains(problems[0], "holds up work"))
			require.Contains(t, problems[1], "WAITING: engine/leader ")
			assert.Contains(t, problems[1], "holds up work")
		})
	}
}

func TestLibrarysOwnWaitsAreProblemsWithTheirNextTry(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Go("hung", func(ctx context.Context) error {
			return retry.Do(ctx, "fetch chart", retry.Policy{}, untilDone)
		}))
		require.NoError(t, root.Go("throttled", func(ctx context.Context) error {
			return retry.Do(ctx, "list pods", retry.Policy{Backoff: retry.Backoff{Jitter: retry.NoJitter}}, func(context.Context) error {
				return retry.After(time.Hour, errors.New("slow down"))
			})
		}))
		time.Sleep(time.Minute)
		text := body(t, inspect.Handler(root), "?format=text")
		assert.Regexp(t, `WAITING: app/hung \(for 1m 0s.*\n.*fetch chart`, text)
		assert.Regexp(t, `WAITING: app/throttled \(for 1m 0s, next attempt in 59m 0s\)\n.*slow down`, text)
	})
}

func TestReleaseThatNeverEndsGoesFromNoticeToWarning(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := ledgertest.NewProvider(1)
		kinds := cloud.Kinds(time.Minute, time.Minute)
		for i := range kinds {
			kinds[i].Delete = func(context.Context, ledger.Resource) error { return nil } // and it stays
		}
		l := ledger.New(ledger.Config{ID: "prod", Store: new(ledgertest.Store), Kinds: kinds})
		root := invoke(t.Context(), t, "app", nil)
		require.NoError(t, root.Add(l))
		_, err := l.Create(t.Context(), "machine-7", "vm", "main", cloud.Create)
		require.NoError(t, err)
		require.Error(t, l.TryRelease(t.Context(), "machine-7"))

		for _, severity := range []string{"notice", "warning"} {
			time.Sleep(30 * time.Second)
			problems := inspect.Problems(root)
			require.Len(t, problems, 1)
			assert.Equal(t, severity, problems[0].Severity)
			assert.Contains(t, problems[0].Reason, "machine-7")
			assert.Contains(t, body(t, inspect.Handler(root), "?format=text"), "next attempt")
			time.Sleep(2 * time.Hour)
		}
	})
}
