//go:build linux || darwin

package main

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// runUnread starts a provisioner whose stderr is a full pipe, and waits until its one
// machine is up, which it will be blocked in logging.
func (h *harness) runUnread() *program {
	r, w, err := os.Pipe()
	require.NoError(h, err)
	h.Cleanup(func() { r.Close() })
	defer w.Close()
	require.NoError(h, w.SetWriteDeadline(time.Now().Add(time.Second)))
	_, err = w.Write(make([]byte, 4<<20))
	require.ErrorIs(h, err, os.ErrDeadlineExceeded)

	h.write(script("sleep 2; exec sleep 600.MARK"))
	p := h.startWithStderr(w, "run", "-fleet", h.fleet, "-state", h.state)
	h.await("sleep 600", 1)
	return p
}

func TestOneSignalEndsARunWhoseStderrIsBlocked(t *testing.T) {
	h := newHarness(t)
	p := h.runUnread().signal(syscall.SIGTERM)
	h.until("the program to exit", p.exited)
	assert.Len(t, h.pids("sleep 600"), 1, "the machine stays up")
	h.destroy()
}

func TestSecondSignalDoesNotWaitForTheGrace(t *testing.T) {
	h := newHarness(t)
	p := h.runUnread().signal(syscall.SIGTERM)
	began := time.Now()
	_ = p.cmd.Process.Signal(syscall.SIGINT) // another kind, so that the two are not merged
	h.until("the program to exit", p.exited)
	assert.Less(t, time.Since(began), shutdownGrace)
	h.destroy()
}

func (p *program) exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}
