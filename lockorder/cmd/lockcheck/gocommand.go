package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/sexton/sexton/lockorder/cmd/lockcheck/internal/instrument"
)

// errReported says that the program of lockcheck run exited with exitReported.
var errReported = errors.New("the program made a report")

// A goCommand is the go command, set up to build checked programs.
type goCommand struct {
	options
	work  workDir
	added []string // the flags that lockcheck gives it
}

// goEnv is what lockcheck needs of go env.
type goEnv struct {
	GOVERSION, GOMOD, GOWORK, GOFLAGS, GOOS, GOARCH string
}

func newGoCommand(opts options) (*goCommand, error) {
	chdir, _ := cutChdir(opts.goArgs)
	env, err := readGoEnv(chdir)
	if err != nil {
		return nil, err
	}
	if err := instrument.CheckRelease(env.GOVERSION); err != nil {
		return nil, err
	}
	goFlags := strings.Fields(env.GOFLAGS)
	if hasFlag(goFlags, "toolexec") {
		return nil, fmt.Errorf("GOFLAGS: %w", errToolexec)
	}
	ignored, err := loadIgnored(opts.ignore, env.root())
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	quote := "'" // go splits these flags at spaces, and knows no escapes
	if strings.Contains(self, quote) {
		quote = `"`
	}
	self = quote + self + quote

	c := &goCommand{options: opts, added: []string{"-toolexec=" + self + " toolexec"}}
	native := env.GOOS == runtime.GOOS && env.GOARCH == runtime.GOARCH
	if opts.verb == "run" && native && !hasFlag(goFlags, "exec") {
		c.added = append(c.added, "-exec="+self+" exec") // one among goArgs comes later, and wins
	}
	if c.work, err = newWorkDir(); err != nil {
		return nil, err
	}
	settings := instrument.Settings{Std: opts.std, Leaks: opts.leaks, Ignored: ignored}
	if err := c.work.add(settingsFile, settings.LinkerFlag()); err != nil {
		c.work.remove()
		return nil, err
	}
	return c, nil
}

func readGoEnv(chdir []string) (goEnv, error) {
	var env goEnv
	args := slices.Concat([]string{"env"}, chdir, strings.Fields("-json GOVERSION GOMOD GOWORK GOFLAGS GOOS GOARCH"))
	cmd := exec.Command("go", args...)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, os.Stderr
	if err := cmd.Run(); err != nil {
		return env, err
	}
	if err := json.Unmarshal(out.Bytes(), &env); err != nil {
		return env, fmt.Errorf("reading the output of go env: %w", err)
	}
	return env, nil
}

// root returns the folder of the main module, or else of the workspace, or else
// the current one.
func (e goEnv) root() string {
	for _, file := range []string{e.GOMOD, e.GOWORK} {
		if filepath.IsAbs(file) && file != os.DevNull {
			return filepath.Dir(file)
		}
	}
	return "."
}

// run runs the command once, with more variables in its environment.
func (c *goCommand) run(env ...string) error {
	chdir, rest := cutChdir(c.goArgs)
	cmd := exec.Command("go", slices.Concat([]string{c.verb}, chdir, c.added, rest)...)
	// A test that is being shaken may itself run lockcheck.
	cmd.Env = slices.Concat(os.Environ(), []string{workDirVar + "=" + string(c.work), seedVar + "="}, env)
	stop := c.work.relayNotices()
	err := foreground(cmd)
	stop()
	if len(c.work.lines(reportedFile)) > 0 {
		return errReported
	}
	return err
}

// runProgram runs the program of go run, which turns every exit status into 1.
func runProgram(path string, args []string) error {
	err := foreground(exec.Command(path, args...))
	var exit *exec.ExitError
	switch {
	case !errors.As(err, &exit):
	case exit.ExitCode() == exitReported:
		return errors.Join(err, inheritedWorkDir().add(reportedFile, path))
	case !exit.Exited():
		say("%v", err) // go run will see only that lockcheck failed
	}
	return err
}

// foreground runs cmd in lockcheck's place: with its streams and its signals.
func foreground(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGQUIT, syscall.SIGTERM)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	interrupted := false
	for {
		select {
		case err := <-done:
			if interrupted && err != nil {
				return errors.Join(errInterrupted, err)
			}
			return err
		case s := <-signals:
			interrupted = true
			// The terminal sends the others to the whole process group.
			if s == syscall.SIGTERM {
				_ = cmd.Process.Signal(s) // it may have just exited
			}
		}
	}
}

var errInterrupted = errors.New("interrupted")
