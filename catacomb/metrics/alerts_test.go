package metrics_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/lockorder/lockordertest"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
	"github.com/sexton/sexton/watcher"
)

const (
	scrapeEvery = 30 * time.Second
	scenarioFor = 70 * time.Minute
)

// Each scenario runs real workers on synctest time. What the collector gave is then
// promtool's input.
func TestAlertRules(t *testing.T) {
	for name, scenario := range map[string]struct {
		start func(*app)
		fired []string // at any time
		ended bool     // none is firing at the end
	}{
		"a panic every 90 s": {
			start: func(a *app) { a.manifold(90*time.Second, func() error { panic("bug") }) },
			fired: []string{"SextonWorkerPanicked", "SextonWorkerKeepsFailing"},
		},
		"a reload every 90 s": {
			start: func(a *app) { a.manifold(90*time.Second, func() error { return dependency.ErrBounce }) },
			ended: true,
		},
		"a failure every half hour": {
			start: func(a *app) { a.manifold(30*time.Minute, func() error { return errBoom }) },
			ended: true,
		},
		"one panic before the first scrape": {
			start: func(a *app) {
				panicked := false
				q := queue(func(context.Context, int) error {
					if !panicked {
						panicked = true
						panic("bug")
					}
					return nil
				})
				a.add(q)
				require.NoError(a, q.Add(1))
			},
			fired: []string{"SextonWorkerPanicked"},
			ended: true,
		},
		"a failure that is not retried": {
			start: func(a *app) { a.manifold(time.Minute, func() error { return retry.Permanent(errBoom) }) },
			fired: []string{"SextonWorkerBroken"},
		},
		"a watch that the server closes every 5 minutes": {
			start: func(a *app) { watch(a, 5*time.Minute, nil) },
			ended: true,
		},
		"a watch that cannot connect": {
			start: func(a *app) { watch(a, 0, errBoom) },
			fired: []string{"SextonWorkerKeepsFailing", "SextonWorkerUnhealthy"},
		},
		"a queue whose worker hangs": {
			start: func(a *app) {
				q := queue(blockUntilStopped)
				a.add(q)
				require.NoError(a, q.Add(1, 2))
			},
			fired: []string{"SextonQueueBehind"},
		},
		"a lock inversion": {
			start: func(a *app) { time.AfterFunc(20*time.Minute, invertLocks) },
			fired: []string{"SextonLockViolation"},
			ended: true,
		},
		"a healthy ledger": {
			start: func(a *app) {
				l := a.ledger(ledgertest.NewProvider(1), "kept", "released")
				require.ErrorIs(a, l.TryRelease(a.ctx, "released"), ledger.ErrPending)
			},
			ended: true,
		},
		"a troubled ledger": {
			start: (*app).troubledLedger,
			fired: []string{"SextonReleaseStuck", "SextonStrayResources", "SextonMissingResources", "SextonWorkerUnhealthy"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			promtool := findPromtool(t)
			lockordertest.Record(t)
			var input []inputSeries
			inApp(t, func(a *app) {
				scenario.start(a)
				input = record(a)
			})
			atEnd := scenario.fired
			if scenario.ended {
				atEnd = nil
			}
			runPromtool(t, promtool, ruleTest{scrapeEvery.String(), input, []exprTest{
				expectAlerts(`count_over_time(ALERTS{alertstate="firing"}[2h])`, scenario.fired),
				expectAlerts(`ALERTS{alertstate="firing"}`, atEnd),
			}})
		})
	}
}

// watch adds a watcher whose connections last for life, and end with err.
func watch(a *app, life time.Duration, err error) {
	a.add(watcher.New(watcher.Config[int]{
		Name: "events", Reconnect: &retry.Backoff{Jitter: retry.NoJitter},
		Source: func(ctx context.Context, _ *watcher.Sink[int]) error {
			select {
			case <-time.After(life):
			case <-ctx.Done():
			}
			return err
		},
	}))
}

// record scrapes for the length of a scenario.
func record(a *app) []inputSeries {
	const scrapes = int(scenarioFor/scrapeEvery) + 1
	values := make(map[string][]string)
	for i := range scrapes {
		for name, value := range a.scrape() {
			if values[name] == nil {
				values[name] = strings.Fields(strings.Repeat("_ ", scrapes))
			}
			values[name][i] = strconv.FormatFloat(value, 'f', -1, 64)
		}
		time.Sleep(scrapeEvery)
	}
	var input []inputSeries
	for name, v := range values {
		input = append(input, inputSeries{name, strings.Join(v, " ")})
	}
	return input
}

// These are promtool's format for tests. It reads YAML, of which JSON is a part.
type (
	testFile struct {
		Rules []string   `json:"rule_files"`
		Tests []ruleTest `json:"tests"`
	}
	ruleTest struct {
		Interval string        `json:"interval"`
		Input    []inputSeries `json:"input_series"`
		Exprs    []exprTest    `json:"promql_expr_test"`
	}
	inputSeries struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	exprTest struct {
		Expr string   `json:"expr"`
		At   string   `json:"eval_time"`
		Want []sample `json:"exp_samples"`
	}
	sample struct {
		Labels string  `json:"labels"`
		Value  float64 `json:"value"`
	}
)

// expectAlerts expects expr to give exactly these alerts at the end of a scenario.
func expectAlerts(expr string, names []string) exprTest {
	test := exprTest{Expr: "group by (alertname) (" + expr + ")", At: scenarioFor.String()}
	for _, name := range names {
		test.Want = append(test.Want, sample{fmt.Sprintf("{alertname=%q}", name), 1})
	}
	return test
}

func runPromtool(t *testing.T, promtool string, test ruleTest) {
	rules, err := filepath.Abs("alerts.yaml")
	require.NoError(t, err)
	text, err := json.Marshal(testFile{[]string{rules}, []ruleTest{test}})
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "test.yaml")
	require.NoError(t, os.WriteFile(path, text, 0o600))
	out, err := exec.CommandContext(t.Context(), promtool, "test", "rules", path).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

func findPromtool(t *testing.T) string {
	path, err := exec.LookPath(cmp.Or(os.Getenv("TEST_ASSET_PROMTOOL"), "promtool"))
	if ci, _ := strconv.ParseBool(os.Getenv("CI")); err != nil && !ci {
		t.Skipf("%v: install Prometheus, or set TEST_ASSET_PROMTOOL to its promtool", err)
	}
	require.NoError(t, err)
	return path
}
