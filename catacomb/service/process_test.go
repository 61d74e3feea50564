//go:build unix

package service_test

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/catacomb/service"
	"github.com/sexton/sexton/internal/testutil"
)

// started runs start, which gives cmd's output to processes, and waits for their first
// line. The function that it returns gives the rest, once they have all exited.
func started(t *testing.T, cmd *exec.Cmd, start func() error) (rest func() string) {
	t.Helper()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { _ = r.Close() })
	cmd.Stdout = w
	require.NoError(t, start())
	require.NoError(t, w.Close())
	require.NoError(t, r.SetReadDeadline(time.Now().Add(time.Minute)))
	out := bufio.NewReader(r)
	line, err := out.ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "ready\n", line)
	return func() string {
		data, err := io.ReadAll(out)
		require.NoError(t, err, "a process is left")
		return strings.TrimSpace(string(data))
	}
}

func script(t *testing.T, c *catacomb.Catacomb, grace time.Duration, text string) (rest func() string) {
	t.Helper()
	cmd := exec.Command("sh", "-c", text)
	return started(t, cmd, func() error { return service.Exec(c, service.Process{Cmd: cmd, Grace: grace}) })
}

const loop = "while :; do sleep 0.05; done"

func TestAnExitFailsTheOwnerWithItsStatusAndEndsTheGroup(t *testing.T) {
	t.Parallel()
	_, c := catacombtest.Owner(t)
	rest := script(t, c, time.Second, "sleep 600 & echo ready; exit 3")
	err := catacombtest.Died(t, c)
	assert.EqualError(t, err, t.Name()+"/sh: exit status 3")
	assert.ErrorAs(t, err, new(*exec.ExitError))
	assert.Empty(t, rest())
}

func TestStatusZeroIsAFailureEvenWhileAGrandchildHasThePipes(t *testing.T) {
	t.Parallel()
	_, c := catacombtest.Owner(t)
	cmd := exec.Command("sh", "-c", "sleep 600 &")
	cmd.Stdout = new(strings.Builder)
	require.NoError(t, service.Exec(c, service.Process{Name: "agent", Cmd: cmd, Grace: time.Second}))
	err := catacombtest.Died(t, c)
	assert.ErrorIs(t, err, catacomb.ErrEnded)
	assert.EqualError(t, err, t.Name()+"/agent: ended while still wanted: exit status 0")
}

func TestAnExitIsNoticedWhileStdinBlocks(t *testing.T) {
	t.Parallel()
	_, c := catacombtest.Owner(t)
	stdin, feed := io.Pipe()
	defer feed.Close()
	require.NoError(t, c.OnDying("feed", func(context.Context) error { return feed.Close() }))
	cmd := exec.Command("sh", "-c", "exit 3")
	cmd.Stdin, cmd.WaitDelay = stdin, time.Millisecond
	require.NoError(t, service.Exec(c, service.Process{Cmd: cmd}))
	err := catacombtest.Died(t, c)
	assert.ErrorContains(t, err, "Stdin, Stdout or Stderr has not returned")
	assert.ErrorAs(t, err, new(*exec.ExitError))
}

func TestAFailureInStoppingIsLogged(t *testing.T) {
	t.Parallel()
	for trap, want := range map[string]int{"-": 0, "'exit 0'": 0, "'exit 143'": 0, "'exit 3'": 1} {
		log, c := new(testutil.LogRecorder), new(catacomb.Catacomb)
		require.NoError(t, catacomb.Invoke(catacomb.WithLogger(t.Context(), log.Logger()), catacomb.Plan{Name: "app", Site: c}))
		script(t, c, time.Minute, "trap "+trap+" TERM; echo ready; "+loop)
		require.NoError(t, catacomb.Stop(t.Context(), c))
		assert.Len(t, log.Find("process failed as it stopped"), want, trap)
	}
}

func TestAStopSendsSIGTERMToTheGroupAndWaitsForIt(t *testing.T) {
	t.Parallel()
	_, c := catacombtest.Owner(t)
	rest := script(t, c, time.Minute, `(trap "sleep 0.2; echo flushed; exit" TERM; echo ready; `+loop+`) & wait`)
	require.NoError(t, catacomb.Stop(t.Context(), c))
	assert.Equal(t, "flushed", rest())
}

func TestSIGKILLFollowsTheGrace(t *testing.T) {
	t.Parallel()
	for _, text := range []string{
		`trap "" TERM; echo ready; ` + loop,
		`(trap "" TERM; echo ready; ` + loop + `) & wait`,
	} {
		_, c := catacombtest.Owner(t)
		rest := script(t, c, 50*time.Millisecond, text)
		require.NoError(t, catacomb.Stop(t.Context(), c))
		assert.Empty(t, rest())
	}
}

func TestExecStartsNothingThatItCannotKeep(t *testing.T) {
	t.Parallel()
	_, c := catacombtest.Owner(t)
	assert.ErrorIs(t, service.Exec(c, service.Process{Cmd: exec.Command("no-such-program")}), exec.ErrNotFound)
	assert.ErrorContains(t, service.Exec(c, service.Process{}), "Process.Cmd is nil")
	cmd := exec.Command("sleep", "600")
	assert.ErrorContains(t, service.Exec(c, service.Process{Cmd: cmd, Grace: -1}), "Process.Grace is negative")
	cmd.SysProcAttr = &syscall.SysProcAttr{Pgid: 1}
	assert.ErrorContains(t, service.Exec(c, service.Process{Cmd: cmd}), "Pgid")
	assert.Equal(t, "running", c.Report().State)

	c.Kill()
	cmd.SysProcAttr = nil
	assert.ErrorIs(t, service.Exec(c, service.Process{Cmd: cmd}), catacomb.ErrDying)
	assert.Nil(t, cmd.Process)
}

func TestTheChildOutlivesTheThreadThatCalledExec(t *testing.T) {
	t.Parallel()
	_, c := catacombtest.Owner(t)
	cmd := exec.Command("sh", "-c", `trap "echo stopped; exit" TERM; sleep 0.2; echo ready; `+loop)
	rest := started(t, cmd, func() error {
		result := make(chan error)
		go func() {
			runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
			result <- service.Exec(c, service.Process{Cmd: cmd})
		}()
		return <-result
	})
	require.NoError(t, catacomb.Stop(t.Context(), c))
	assert.Equal(t, "stopped", rest())
}

func TestTheChildDiesWithTheProgram(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can do this")
	}
	const asProgram = "SEXTON_TEST_PROGRAM"
	if os.Getenv(asProgram) != "" {
		_, c := catacombtest.Owner(t)
		cmd := exec.Command("sh", "-c", "echo ready; exec sleep 100")
		cmd.Stdout = os.Stdout
		require.NoError(t, service.Exec(c, service.Process{Cmd: cmd}))
		<-c.Dead()
	}
	t.Parallel()
	program := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	program.Env = append(os.Environ(), asProgram+"=1")
	rest := started(t, program, program.Start)
	require.NoError(t, program.Process.Kill())
	assert.Error(t, program.Wait())
	assert.Empty(t, rest())
}
