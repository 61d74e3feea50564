package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	cacheLine   = "Inversion example.com/app/cache.stateCache.lock example.com/engine.clusterCache.lock"
	programLine = "Inversion main.store.data main.store.index"
	nestLine    = "Inversion example.com/app/rules.nest.inner example.com/app/rules.nest.outer"
)

func TestProgramExitsWith66(t *testing.T) {
	slow(t)
	program := shared(t, plainApp).build(t, "./program", "build")
	run := func(misuse string) result { return program.with("MISUSE="+misuse).run(t, program.path) }

	run("none").assertQuiet(t)
	run("leak").assertQuiet(t)

	r := run("inversion")
	r.assertReports(t, programLine)
	assert.Equal(t, 66, r.status)
	assert.Regexp(t, `(?s)main\.store\.data -> main\.store\.index.*main\.go:\d+.*the end`, r.stderr, "the report comes at once")
	assert.NotRegexp(t, `lockcheck_|Disown`, r.stderr)

	for _, misuse := range []string{"relock", "stuck"} {
		r = run(misuse)
		assert.Len(t, r.kinds(), 1, r)
		assert.Equal(t, 66, r.status, r)
		assert.Contains(t, r.stderr, "main.store.index")
		assert.NotContains(t, r.stderr, "the end")
	}
	r = run("handover")
	r.assertReports(t, "Reentry main.store.index")
	assert.Contains(t, r.stderr, "the end", "only a proved hang ends a program")

	assert.Contains(t, run("asleep").stderr, "fatal error: all goroutines are asleep")
	assert.Contains(t, run("unlock").stderr, "fatal error: sync: unlock of unlocked mutex")
}

func TestCacheDeadlockIsNamedAcrossModules(t *testing.T) {
	slow(t)
	tests := shared(t, plainApp).build(t, "./cache", "test", "-c")
	for _, name := range []string{"TestCallback", "TestErrgroup"} {
		r := tests.test(t, name)
		r.assertReports(t, cacheLine)
		assert.Contains(t, r.stderr, "cache.clusterCache.lock -> live.stateCache.lock -> cache.clusterCache.lock")
		assert.Contains(t, r.stderr, "engine/cluster.go:")
		assert.Contains(t, r.stdout, "--- FAIL: "+name)
	}
}

func TestRules(t *testing.T) {
	slow(t)
	tests := shared(t, plainApp).build(t, "./rules", "test", "-c")
	for name, line := range map[string]string{
		"TestGlobals":                  "Inversion @first @second",
		"TestLocals":                   "Inversion @TestLocals.a @TestLocals.b",
		"TestFieldIsPreferredToLocker": "Inversion @account.mu @bank.RWMutex",
		"TestTwoOfOneClass":            "Inversion @account.mu",
		"TestWrappers":                 "Inversion @wrapped.left @wrapped.right",
		"TestOnce":                     "Inversion @lazy.mu @lazy.once",
		"TestUnnamed":                  "Inversion example.com/app/rules/names_test.go:109 example.com/app/rules/names_test.go:110",
		"TestLockedByAnInitialiser":    "Inversion @earlier @early",
		"TestOneCauseManyTimes":        nestLine,
		"TestOneCauseTwoCycles":        "Inversion @TestOneCauseTwoCycles.a @TestOneCauseTwoCycles.b",
		"TestInBubble":                 nestLine,
		"TestSecondRLock":              "Reentry @bank.RWMutex",
		"TestNeverReleased":            nestLine,
		"FuzzInversion":                nestLine,
	} {
		t.Run(name, func(t *testing.T) {
			r := tests.test(t, name)
			r.assertReports(t, strings.ReplaceAll(line, "@", "example.com/app/rules."))
			assert.Contains(t, r.stdout, "--- FAIL: "+name)
		})
	}
	for _, name := range tests.testsIn(t, "Quiet") {
		t.Run(name, func(t *testing.T) { tests.test(t, name).assertQuiet(t) })
	}
	t.Run("a parallel test passes", func(t *testing.T) {
		r := tests.test(t, "TestParallel", "-test.parallel=2")
		assert.Contains(t, r.stdout, "--- FAIL: TestParallel/guilty")
		assert.Contains(t, r.stdout, "--- PASS: TestParallel/innocent")
	})
	t.Run("a report of no test fails the package", func(t *testing.T) {
		r := tests.test(t, "TestOutsideAnyTest")
		r.assertReports(t, nestLine)
		assert.Regexp(t, `(?s)--- PASS.*outside of test execution.*\nFAIL\n`, r.stdout)
	})
	t.Run("a report that is not printed again still fails its test", func(t *testing.T) {
		r := tests.test(t, "(TestOneCauseManyTimes|TestInBubble)")
		r.assertReports(t, nestLine)
		assert.Equal(t, 2, strings.Count(r.stdout, "--- FAIL"), r)
	})
	t.Run("failfast", func(t *testing.T) {
		assert.NotContains(t, tests.test(t, "(TestGlobals|TestLocals)", "-test.failfast").stdout, "TestLocals")
	})
	t.Run("a benchmark fails", func(t *testing.T) {
		r := tests.test(t, "", "-test.bench=Inversion", "-test.benchtime=2x")
		r.assertReports(t, nestLine)
		assert.Contains(t, r.stdout, "--- FAIL: BenchmarkInversion")
	})
}

func TestLibraryReportsOnce(t *testing.T) {
	slow(t)
	tests := shared(t, sextonApp).build(t, "./mixed", "test", "-c")
	for _, name := range []string{"TestLibraryLocks", "TestPlainLocks", "TestOneOfEach"} {
		r := tests.test(t, name)
		assert.Equal(t, 1, strings.Count(r.String(), "lockorder: Inversion"), r)
		assert.Contains(t, r.stdout, "--- FAIL: "+name)
	}
	tests.test(t, "TestOneOfEach").assertReports(t, "Inversion example.com/app/mixed.service.checked example.com/app/mixed.service.plain")
	r := tests.test(t, "TestLibraryRelock")
	assert.Equal(t, []string{"Reentry"}, r.kinds(), r)
	assert.Equal(t, 66, r.status, r)
	tests.test(t, "TestOwnHandler").assertQuiet(t)
	tests.test(t, "TestWaitUnderHandedOverLock").assertQuiet(t)
}

func TestJSONStaysValid(t *testing.T) {
	slow(t)
	r := shared(t, plainApp).lockcheck(t, "test", "-json", "-run", "TestCallback|TestDeadlock|TestQuietLayout", "./cache", "./hangs", "./rules")
	outcomes := map[string]string{}
	var output strings.Builder
	for line := range strings.Lines(r.stdout) {
		var event struct{ Action, Test, Output string }
		require.NoError(t, json.Unmarshal([]byte(line), &event), line)
		if event.Test != "" && (event.Action == "pass" || event.Action == "fail") {
			outcomes[event.Test] = event.Action
		}
		if event.Test == "TestCallback" {
			output.WriteString(event.Output)
		}
	}
	want := map[string]string{"TestCallback": "fail", "TestDeadlock": "fail", "TestDeadlock/sub": "fail", "TestQuietLayout": "pass"}
	assert.Equal(t, want, outcomes)
	assert.Contains(t, output.String(), cacheLine)
}

func TestKnownFindingsNeedStd(t *testing.T) {
	slow(t)
	app := shared(t, plainApp)
	app.lockcheck(t, "test", "./known").assertQuiet(t)
	r := app.lockcheck(t, "-std", "test", "./known")
	assert.Contains(t, r.stdout, "database/sql.Stmt.mu")
	assert.Contains(t, r.stdout, "\nInversion example.com/app/known.registry syscall.ForkLock\n")
}
