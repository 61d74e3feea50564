package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestBuildModes(t *testing.T) {
	slow(t)
	app := shared(t, plainApp)
	for _, flags := range []string{"-cover", "-trimpath", "-gcflags=example.com/...=-N\t-l", "-vet=all"} {
		t.Run(flags, func(t *testing.T) {
			app.lockcheck(t, "test", flags, "-run=Errgroup", "./cache").assertReports(t, cacheLine)
		})
	}
	// These compile the runtime again, so they build the program that imports least.
	for _, flags := range []string{"-coverpkg=sync,runtime,example.com/...", "-gcflags=all=-N\t-l", "-buildmode=pie"} {
		t.Run(flags, func(t *testing.T) {
			program := app.build(t, "./program", "build", flags)
			app.with("MISUSE=inversion", "GOCOVERDIR="+t.TempDir()).run(t, program.path).assertReports(t, programLine)
		})
	}
	t.Run("cgo", func(t *testing.T) {
		app.lockcheck(t, "test", "./cgo").assertReports(t, "Inversion example.com/app/cgo.locks.inner example.com/app/cgo.locks.outer")
	})
	t.Run("-C", func(t *testing.T) {
		project{dir: t.TempDir()}.lockcheck(t, "test", "-C", app.dir, "-run=Callback", "./cache").assertReports(t, cacheLine)
	})
}

func TestRaceFindsTheSameRaces(t *testing.T) {
	slow(t)
	app := shared(t, plainApp)
	races := app.build(t, "./races", "test", "-c", "-race")
	assert.Equal(t, 1, strings.Count(races.test(t, "TestRace").stderr, "DATA RACE"))
	races.test(t, "TestNoRace").assertQuiet(t)

	// Making a report, on any goroutine, is no race either.
	for pkg, names := range map[string]string{
		"./cache": "Errgroup", "./rules": "Globals Parallel OutsideAnyTest InBubble NeverReleased Unnamed",
		"./hangs": "Deadlock Relock Stuck StuckGlobal LeftHoldingALock",
	} {
		tests := app.build(t, pkg, "test", "-c", "-race")
		for name := range strings.FieldsSeq(names) {
			r := tests.test(t, "Test"+name, "-test.parallel=2")
			assert.Len(t, r.kinds(), 1, r)
			assert.NotContains(t, r.stderr, "DATA RACE")
		}
	}
	app.lockcheck(t, "-shake", "2", "test", "-race", "./correct").assertQuiet(t)
}

func TestVendoring(t *testing.T) {
	slow(t)
	app := newApp(t)
	require.Zero(t, app.run(t, "go", "mod", "vendor").status)
	require.NoError(t, os.RemoveAll(filepath.Join(app.dir, "..", "engine")))
	r := app.lockcheck(t, "test", "-run=Errgroup", "./cache")
	r.assertReports(t, cacheLine)
	assert.Contains(t, r.stdout, "vendor/example.com/engine/cluster.go")
}

func TestWorkspace(t *testing.T) {
	slow(t)
	work := project{dir: filepath.Dir(newApp(t).dir)}
	require.Zero(t, work.run(t, "go", "work", "init", "app", "engine").status)
	work.lockcheck(t, "test", "-run=Callback", "./app/cache").assertReports(t, cacheLine)
	work.write(t, defaultIgnoreFile, cacheLine)
	work.lockcheck(t, "test", "-run=Callback", "./app/cache").assertQuiet(t)
}

func TestCachesFollowTheIgnoreFile(t *testing.T) {
	slow(t)
	app := newApp(t)
	inPackage := project{dir: filepath.Join(app.dir, "cache")}
	test := func(flags ...string) result { return inPackage.lockcheck(t, append(flags, "test", ".")...) }

	require.Zero(t, inPackage.run(t, "go", "test", ".").status)
	test().assertReports(t, cacheLine) // a plain pass is not taken for a checked one

	app.write(t, defaultIgnoreFile, "\uFEFF# Fixed upstream.\r\n\r\n"+cacheLine+"\r\n")
	test().assertQuiet(t)
	assert.Contains(t, test().stdout, "(cached)")

	r := inPackage.lockcheck(t, "test", "-x", ".")
	assert.NotRegexp(t, `/(compile|link) -`, r.stderr, "an unchanged build runs no tool")

	app.write(t, defaultIgnoreFile, "# Not fixed after all.\n")
	r = inPackage.lockcheck(t, "test", "-x", ".")
	r.assertReports(t, cacheLine)
	assert.NotRegexp(t, `/compile -`, r.stderr, "a new ignore file compiles nothing")

	// More than a command line can hold.
	long := strings.Builder{}
	for i := range 5000 {
		fmt.Fprintf(&long, "Reentry example.com/some/other/module.Type%d.mu\n", i)
	}
	inPackage.write(t, "other", long.String()+cacheLine)
	test("-ignore", "other").assertQuiet(t)

	assert.Zero(t, inPackage.run(t, "go", "test", "-count=1", ".").status, "plain builds stay plain")
}

func TestFirstBuildSaysSo(t *testing.T) {
	slow(t)
	// A flag that no earlier run has given makes this build the runtime's first.
	unique := fmt.Sprintf("-gcflags=runtime=-trimpath=/%d", time.Now().UnixNano())
	app := shared(t, plainApp)
	assert.Regexp(t, `^lockcheck: compiling the standard library[^\n]*\n$`, app.lockcheck(t, "build", unique, "runtime").stderr)
	assert.Empty(t, app.lockcheck(t, "build", unique, "runtime").stderr)
}

func TestRunAndInstall(t *testing.T) {
	slow(t)
	app := shared(t, plainApp).with("GOBIN=" + t.TempDir())
	app.lockcheck(t, "run", "./program").assertQuiet(t)
	assert.Equal(t, 1, app.with("MISUSE=unlock").lockcheck(t, "run", "./program").status)

	app = app.with("MISUSE=inversion")
	r := app.lockcheck(t, "run", "./program")
	r.assertReports(t, programLine)
	assert.Equal(t, 66, r.status)

	// The settings are in the program, wherever it then runs.
	ignore := project{dir: t.TempDir()}
	ignore.write(t, "list", programLine)
	app.lockcheck(t, "-ignore", filepath.Join(ignore.dir, "list"), "install", "./program").assertQuiet(t)
	app.run(t, filepath.Join(strings.TrimPrefix(app.env[0], "GOBIN="), "program")).assertQuiet(t)
}

func TestCompileErrorsAreGos(t *testing.T) {
	slow(t)
	app := newApp(t)
	for _, broken := range []string{"func f() { missing.Lock() }", "func f( { mu.Lock() }"} {
		app.write(t, "program/broken.go", "package main\n\n"+broken+"\n")
		assert.Equal(t, app.run(t, "go", "build", "./program"), app.lockcheck(t, "build", "./program"))
	}
}

func TestCrossCompiles(t *testing.T) {
	slow(t)
	for _, target := range []string{"darwin/arm64", "windows/amd64", "linux/arm64", "linux/386"} {
		t.Run(target, func(t *testing.T) {
			goos, goarch, _ := strings.Cut(target, "/")
			app := shared(t, plainApp).with("GOOS="+goos, "GOARCH="+goarch, "MISUSE=inversion")
			program := app.build(t, "./program", "build")
			data, err := os.ReadFile(program.path)
			require.NoError(t, err)
			assert.True(t, strings.Contains(string(data), "main.store.index"), "the program has its locks' names")
			if target == "linux/386" && runtime.GOOS == "linux" && runtime.GOARCH == "amd64" { // it has no frame pointers
				app.run(t, program.path).assertReports(t, programLine)
			}
		})
	}
}
