package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

var (
	e2e     = flag.Bool("e2e", false, "also run the tests that compile the standard library several times")
	newerGo = flag.String("newer-go", "", "a GOTOOLCHAIN whose types the Go that built the tests cannot read")
)

// asCommandVar makes the test binary the command, which saves building that.
const asCommandVar = "LOCKCHECK_TEST_AS_COMMAND"

var scratch string // lasts as long as the tests

func TestMain(m *testing.M) {
	if os.Getenv(asCommandVar) != "" {
		main()
		return
	}
	var err error
	if scratch, err = os.MkdirTemp("", "lockcheck test"); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		os.RemoveAll(scratch)
		os.Exit(status)
	}))
}

func slow(t *testing.T) {
	if !*e2e {
		t.Skip("needs -e2e")
	}
}

// A project is a folder in which to run commands, and more of their environment.
type project struct {
	dir string
	env []string
}

func (p project) with(env ...string) project {
	return project{p.dir, append(p.env[:len(p.env):len(p.env)], env...)}
}

// copyApp makes a module of testdata/app, which depends on testdata/engine. It
// requires Sexton only if asked to.
func copyApp(dir string, sexton bool) (project, error) {
	root, err := filepath.Abs("../../..")
	if err != nil {
		return project{}, err
	}
	rootMod, errMod := os.ReadFile(filepath.Join(root, "go.mod"))
	sums, errSum := os.ReadFile(filepath.Join(root, "go.sum"))
	requires := []string{"example.com/engine v0.0.0", regexp.MustCompile(`golang.org/x/sync v\S+`).FindString(string(rootMod))}
	replaces := "replace example.com/engine => ../engine\n"
	if sexton {
		requires = append(requires[:1], "github.com/sexton/sexton v0.0.0")
		requires = append(requires, regexp.MustCompile(`\S+\.\S+ v\d\S+`).FindAllString(string(rootMod), -1)...)
		replaces += fmt.Sprintf("replace github.com/sexton/sexton => %q\n", root)
	}
	mod := "module example.com/app\n\ngo 1.26.0\n\nrequire (\n" + strings.Join(requires, "\n") + "\n)\n" + replaces
	app := project{dir: filepath.Join(dir, "app")}
	err = errors.Join(errMod, errSum, os.CopyFS(dir, os.DirFS("testdata")),
		os.WriteFile(filepath.Join(dir, "engine", "go.mod"), []byte("module example.com/engine\n\ngo 1.16\n"), 0o600),
		os.WriteFile(filepath.Join(app.dir, "go.mod"), []byte(mod), 0o600),
		os.WriteFile(filepath.Join(app.dir, "go.sum"), sums, 0o600))
	if !sexton {
		err = errors.Join(err, os.RemoveAll(filepath.Join(app.dir, "mixed")))
	}
	return app, err
}

// newApp returns a copy that the test may change.
func newApp(t *testing.T) project {
	app, err := copyApp(t.TempDir(), false)
	require.NoError(t, err)
	return app
}

var (
	plainApp  = sync.OnceValues(func() (project, error) { return copyApp(filepath.Join(scratch, "plain"), false) })
	sextonApp = sync.OnceValues(func() (project, error) { return copyApp(filepath.Join(scratch, "sexton"), true) })
)

// shared returns a copy that all tests use, and none changes.
func shared(t *testing.T, app func() (project, error)) project {
	p, err := app()
	require.NoError(t, err)
	return p
}

func (p project) write(t *testing.T, name, text string) {
	require.NoError(t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

// A result is how a command ended.
type result struct {
	stdout, stderr string
	status         int
}

func (r result) String() string { return r.stdout + r.stderr }

func (p project) run(t *testing.T, name string, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = p.dir, &stdout, &stderr, time.Second
	cmd.Env = append(cmd.Environ(), asCommandVar+"=1", "GOWORK=", "GORACE=atexit_sleep_ms=0")
	cmd.Env = append(cmd.Env, p.env...)
	if err := cmd.Run(); cmd.ProcessState == nil {
		require.NoError(t, err)
	}
	return result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (p project) lockcheck(t *testing.T, args ...string) result {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	return p.run(t, self, args...)
}

// A binary is a checked program or test binary.
type binary struct {
	project
	path string
}

// build runs lockcheck with arguments that lack only the output and the package.
func (p project) build(t *testing.T, pkg string, args ...string) binary {
	t.Helper()
	path := filepath.Join(t.TempDir(), "checked.exe")
	r := p.lockcheck(t, append(args, "-o", path, pkg)...)
	require.Zero(t, r.status, r)
	return binary{p, path}
}

// test runs one test. A hang that lockcheck misses ends in a panic.
func (b binary) test(t *testing.T, name string, args ...string) result {
	t.Helper()
	return b.run(t, b.path, append(args, "-test.v", "-test.timeout=2m", "-test.run=^"+name+"$")...)
}

var reportHeading = regexp.MustCompile(`(?m)^\s*lockorder: (\w+): `)

// kinds returns the kind of each report.
func (r result) kinds() (kinds []string) {
	for _, match := range reportHeading.FindAllStringSubmatch(r.String(), -1) {
		kinds = append(kinds, match[1])
	}
	return kinds
}

// assertReports checks that a command failed with one report, which has the given
// line for the ignore file.
func (r result) assertReports(t *testing.T, line string) {
	t.Helper()
	kind, _, _ := strings.Cut(line, " ")
	assert.Equal(t, []string{kind}, r.kinds(), r)
	assert.Contains(t, r.String(), ".lockcheck-ignore:\n"+line+"\n")
	assert.NotZero(t, r.status, r)
}

func (r result) assertQuiet(t *testing.T) {
	t.Helper()
	assert.Empty(t, r.kinds(), r)
	assert.Zero(t, r.status, r)
	assert.NotContains(t, r.String(), "no tests to run")
}

// testsIn returns the names of a binary's tests that match a pattern.
func (b binary) testsIn(t *testing.T, pattern string) []string {
	names := strings.Fields(b.run(t, b.path, "-test.list="+pattern).stdout)
	require.NotEmpty(t, names)
	return names
}
