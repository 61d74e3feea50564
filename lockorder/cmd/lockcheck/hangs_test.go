package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	deadlockLine = "Deadlock example.com/app/hangs.server.mu example.com/app/hangs.server.stats"
	relockLine   = "Reentry example.com/app/hangs.server.mu"
)

func TestProvedHangsEndTheirTestsAndCannotBeIgnored(t *testing.T) {
	slow(t)
	app := newApp(t)
	app.write(t, defaultIgnoreFile, deadlockLine+"\n"+relockLine+"\nStuck example.com/app/hangs.server.mu\n")
	tests := app.build(t, "./hangs", "test", "-c")
	for name, want := range map[string]struct {
		kind     string
		mentions []string
	}{
		"TestProvedDeadlock":  {"Deadlock", []string{"hangs.server.mu", "hangs.server.stats"}},
		"TestProvedRelock":    {"Reentry", []string{"hangs.server.mu"}},
		"TestStuck":           {"Stuck", []string{"hangs.server.mu", "(*server).loop", "(*server).close"}},
		"TestStuckGlobal":     {"Stuck", []string{"hangs.server.mu", "(*server).loop", "(*server).close"}},
		"TestStuckBareMutex":  {"Stuck", []string{"TestStuckBareMutex"}},
		"TestStuckWithNoLock": {"Stuck", []string{"(*WaitGroup).Wait", "(TestStuckWithNoLock) is blocked"}},
		"TestStuckInBubble":   {"Stuck", []string{"hangs.server.mu", "time.Sleep"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := tests.test(t, name)
			assert.Equal(t, []string{want.kind}, r.kinds(), r)
			assert.Equal(t, 66, r.status, r)
			assert.Contains(t, r.stdout, "--- FAIL: "+name+" ")
			assert.NotContains(t, r.stderr, "add this line")
			for _, text := range want.mentions {
				assert.Contains(t, r.stderr, text)
			}
		})
	}
	for _, name := range tests.testsIn(t, "Quiet") {
		t.Run(name, func(t *testing.T) { tests.test(t, name).assertQuiet(t) })
	}
	t.Run("a hand-over can be ignored", func(t *testing.T) { tests.test(t, "TestSlowHandover").assertQuiet(t) })
}

func TestUnprovedHangsEndTheirTestsUnlessIgnored(t *testing.T) {
	slow(t)
	tests := shared(t, plainApp).build(t, "./hangs", "test", "-c")
	for name, line := range map[string]string{"TestDeadlock": deadlockLine, "TestRelock": relockLine} {
		r := tests.test(t, name)
		r.assertReports(t, line)
		assert.Equal(t, 66, r.status, r)
		assert.Contains(t, r.stdout, "--- FAIL: "+name+" ")
	}
}

func TestHangOfAnEarlierTestsGoroutineIsReported(t *testing.T) {
	slow(t)
	tests := shared(t, plainApp).build(t, "./hangs", "test", "-c")
	r := tests.run(t, tests.path, "-test.run=TestSharedLoop", "-test.timeout=20s")
	r.assertReports(t, deadlockLine)
	assert.Contains(t, r.stdout, "--- FAIL: TestSharedLoopDeadlocks ")
}

func TestHangKeepsWhatItsTestLogged(t *testing.T) {
	slow(t)
	tests := shared(t, plainApp).build(t, "./hangs", "test", "-c")
	r := tests.run(t, tests.path, "-test.run=TestLogsThenHangs", "-test.timeout=1m")
	assert.Regexp(t, `(?s)FAIL: TestLogsThenHangs/hung .*in the hung subtest.*FAIL: TestLogsThenHangs .*in the parent.*in a failed subtest`, r.stdout)
}

func TestHungBenchmarkOrTestMainIsReported(t *testing.T) {
	slow(t)
	tests := shared(t, plainApp).build(t, "./hangs", "test", "-c")
	r := tests.test(t, "", "-test.bench=Stuck")
	assert.Equal(t, []string{"Stuck"}, r.kinds(), r)
	assert.Contains(t, r.stdout, "--- FAIL: BenchmarkStuck/sub")
	for _, when := range []string{"before", "after"} {
		r = tests.with("HANG="+when).run(t, tests.path, "-test.run=^$")
		assert.Equal(t, 66, r.status, r)
		assert.Regexp(t, `(?s)lockorder: Stuck.*hangs\.TestMain`, r.stderr)
	}
}

func TestLongWait(t *testing.T) {
	slow(t)
	r := shared(t, plainApp).build(t, "./hangs", "test", "-c").test(t, "TestVerySlowHolder")
	r.assertReports(t, "LongWait example.com/app/hangs.server.mu")
	assert.Contains(t, r.stderr, "time.Sleep", "it shows where the holder is")
}

func TestIgnoredDeadlockThatLastsIsALongWait(t *testing.T) {
	slow(t)
	app := newApp(t)
	app.write(t, defaultIgnoreFile, deadlockLine)
	r := app.build(t, "./hangs", "test", "-c").test(t, "TestLongDeadlockElsewhere")
	assert.Contains(t, r.kinds(), "LongWait", r)
	assert.NotContains(t, r.kinds(), "Deadlock", r)
	assert.NotZero(t, r.status, r)
}

func TestLeaks(t *testing.T) {
	slow(t)
	app := newApp(t)
	tests := app.build(t, "./hangs", "test", "-c")
	tests.test(t, "TestLeak").assertQuiet(t)
	r := tests.test(t, "(TestLeftHoldingALock|TestLeak)")
	r.assertReports(t, "Stuck example.com/app/hangs.server.mu")
	assert.Regexp(t, `(?s)--- FAIL: TestLeftHoldingALock.*--- PASS: TestLeak`, r.stdout)

	const line = "Stuck example.com/app/hangs.sendToNobody"
	r = app.lockcheck(t, "-leaks", "test", "-v", "-run=TestLeak$|QuietWaitForTimer", "./hangs")
	r.assertReports(t, line)
	assert.Regexp(t, `(?s)--- FAIL: TestLeak.*--- PASS: TestQuietWaitForTimer`, r.stdout)
	app.with("MISUSE=leak").lockcheck(t, "-leaks", "run", "./program").assertReports(t, "Stuck main.leak")
	app.lockcheck(t, "-leaks", "test", "./correct").assertQuiet(t)

	app.write(t, defaultIgnoreFile, line)
	app.lockcheck(t, "-leaks", "test", "-run=TestLeak$", "./hangs").assertQuiet(t)
}

var repeatCommand = regexp.MustCompile(`failed with seed \d+.*\n\t.+ (-seed \d+ test .*)\n`)

func TestShakingExposesHangs(t *testing.T) {
	slow(t)
	for name, pkg := range map[string]string{
		"TestCloseWaitsForLoop": "./buggy", "TestSendUnderLock": "./buggy", "TestOnce": "./buggy", "TestCond": "./buggy",
		"TestWaitGroup": "./buggy", "TestMissedSignal": "./buggy", "TestStopUnderLock": "./mixed",
	} {
		t.Run(name, func(t *testing.T) {
			app, runs := shared(t, sextonApp), "10"
			if name == "TestMissedSignal" { // each run is a matter of chance
				runs = "40"
			}
			r := app.lockcheck(t, "-shake", runs, "test", "-timeout=1m", "-run="+name, pkg)
			assert.NotEmpty(t, r.kinds(), r)
			assert.Contains(t, r.stdout, "--- FAIL: "+name)
			match := repeatCommand.FindStringSubmatch(r.stderr)
			require.NotNil(t, match, r)
			assert.True(t, strings.HasSuffix(match[1], "-run="+name+" "+pkg), match[1])
		})
	}
}

func TestSeedRepeatsAimedDelays(t *testing.T) {
	slow(t)
	app := shared(t, plainApp)
	// The first run is not aimed, and hangs only on a machine that is very busy.
	for range 5 {
		r := app.lockcheck(t, "-shake", "10", "test", "-run=TestCloseWaitsForLoop", "./buggy")
		match := repeatCommand.FindStringSubmatch(r.stderr)
		require.NotNil(t, match, r)
		if args := strings.Fields(match[1]); len(args[1]) > 6 && len(app.lockcheck(t, args...).kinds()) > 0 {
			return
		}
	}
	t.Error("no seed hung the test again")
}

func TestShakingIsQuietOnCorrectPrograms(t *testing.T) {
	slow(t)
	r := shared(t, plainApp).lockcheck(t, "-shake", "10", "test", "-timeout=1m", "./correct")
	r.assertQuiet(t)
	assert.Equal(t, 10, strings.Count(r.stdout, "ok "))
	assert.NotContains(t, r.stdout, "cached")
}

func TestSeedAloneWritesNothing(t *testing.T) {
	slow(t)
	tests := shared(t, plainApp).with("LOCKCHECK_SEED=1", "LOCKCHECK_WORK=").build(t, "./correct", "test", "-c")
	log := filepath.Join(t.TempDir(), "log")
	tests.test(t, "TestSizedBuffer", "-test.testlogfile="+log).assertQuiet(t)
	touched, err := os.ReadFile(log)
	require.NoError(t, err)
	assert.Contains(t, string(touched), "getenv LOCKCHECK_SEED")
	assert.NotContains(t, string(touched), shakenFile)
}

func TestBrokenBuildHasNoSeed(t *testing.T) {
	slow(t)
	r := shared(t, plainApp).lockcheck(t, "-shake", "3", "test", "./missing")
	assert.NotZero(t, r.status)
	assert.NotContains(t, r.stderr, "seed")
}
