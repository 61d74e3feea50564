package main

import (
	"fmt"
	"io/fs"
	"maps"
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
	// -trimpath goes with -race, since each compiles the standard library again.
	for _, flags := range []string{"-cover", "-gcflags=example.com/...=-N\t-l", "-vet=all"} {
		t.Run(flags, func(t *testing.T) {
			app.lockcheck(t, "test", flags, "-run=Errgroup", "./cache").assertReports(t, cacheLine)
		})
	}
	// So does each of these, so they build the program that imports least.
	t.Run("a covered, unoptimised and position-independent runtime", func(t *testing.T) {
		program := app.build(t, "./program", "build", "-coverpkg=sync,runtime,example.com/...", "-gcflags=all=-N -l", "-buildmode=pie")
		app.with("MISUSE=inversion", "GOCOVERDIR="+t.TempDir()).run(t, program.path).assertReports(t, programLine)
	})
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
	races := app.build(t, "./races", "test", "-c", "-race", "-trimpath")
	assert.Equal(t, 1, strings.Count(races.test(t, "TestRace").stderr, "DATA RACE"))
	races.test(t, "TestNoRace").assertQuiet(t)

	app.lockcheck(t, "test", "-race", "-trimpath", "-run=Errgroup", "./cache").assertReports(t, cacheLine)

	// Making a report, on any goroutine, is no race either.
	for pkg, names := range map[string]string{
		"./cache": "Errgroup", "./rules": "Globals Parallel OutsideAnyTest InBubble NeverReleased Unnamed",
		"./hangs": "Deadlock Relock ProvedRelock LogsThenHangs Stuck StuckGlobal LeftHoldingALock",
	} {
		tests := app.build(t, pkg, "test", "-c", "-race", "-trimpath")
		for name := range strings.FieldsSeq(names) {
			r := tests.test(t, "Test"+name, "-test.parallel=2")
			assert.Len(t, r.kinds(), 1, r)
			assert.NotContains(t, r.stderr, "DATA RACE")
		}
	}
	app.lockcheck(t, "-shake", "2", "test", "-race", "-trimpath", "./correct").assertQuiet(t)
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

func TestFirstBuildSaysSoAndWritesNoSource(t *testing.T) {
	slow(t)
	app := shared(t, plainApp)
	goroot := strings.TrimSpace(app.run(t, "go", "env", "GOROOT").stdout)
	module := strings.TrimSpace(app.run(t, "go", "list", "-m", "-f={{.Dir}}", "golang.org/x/sync").stdout)
	before := modTimes(t, goroot, module)

	// A flag that no earlier run has given makes this build the first of these packages.
	args := []string{"build"}
	edited := []string{"runtime", "sync", "testing", "golang.org/x/sync/errgroup"}
	for _, pkg := range edited {
		args = append(args, fmt.Sprintf("-gcflags=%s=-D=/%d", pkg, time.Now().UnixNano()))
	}
	args = append(args, edited...)
	assert.Regexp(t, `^lockcheck: compiling the standard library[^\n]*\n$`, app.lockcheck(t, args...).stderr)
	assert.Empty(t, app.lockcheck(t, args...).stderr)
	assert.True(t, maps.Equal(before, modTimes(t, goroot, module)), "the toolchain or the module cache has changed")
}

// modTimes returns when each file and folder was last written.
func modTimes(t *testing.T, roots ...string) map[string]time.Time {
	times := map[string]time.Time{}
	for _, root := range roots {
		require.NoError(t, filepath.Walk(root+string(filepath.Separator), func(path string, info fs.FileInfo, err error) error {
			if err == nil {
				times[path] = info.ModTime()
			}
			return err
		}))
	}
	return times
}

func TestNewerGoHasLocksNamedByLine(t *testing.T) {
	if *newerGo == "" {
		t.Skip("needs -newer-go")
	}
	app := shared(t, plainApp).with("GOTOOLCHAIN="+*newerGo, "MISUSE=inversion")
	r := app.lockcheck(t, "run", "./program")
	r.assertReports(t, "Inversion main/main.go:13 main/main.go:14")
	assert.Contains(t, r.stderr, "install lockcheck again")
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
	for _, target := range []string{"darwin/arm64", "windows/amd64", "linux/386"} {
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
