//go:build linux || darwin

package process

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"
)

// TermGrace is the time from SIGTERM to SIGKILL.
const TermGrace = 2 * time.Second

// A Tree is the processes of one machine: its command, and all that it started.
type Tree struct {
	Leader    ID // the process that was spawned
	Tag, Disk string

	known  map[ID]bool // the processes found so far
	killAt time.Time   // set when SIGTERM is sent
}

// Stop ends every process, with SIGTERM and then with SIGKILL. If ctx ends first,
// another call resumes from there.
func (tree *Tree) Stop(ctx context.Context) error {
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 200*time.Millisecond) {
		t, err := system.scan()
		if err != nil {
			return err
		}
		processes := tree.processes(t, usesDir)
		if len(processes) == 0 {
			_, err := tree.Leader.Ended() // reaps it
			return err
		}
		// Send SIGTERM only once: processes that start after it are doing clean-up.
		if tree.killAt.IsZero() {
			for _, id := range processes {
				_ = id.Signal(syscall.SIGTERM) // SIGKILL follows, and reports its failure
			}
			tree.killAt = time.Now().Add(TermGrace)
		} else if time.Now().After(tree.killAt) {
			for _, id := range processes {
				err = errors.Join(err, id.Signal(syscall.SIGKILL))
			}
			if err != nil {
				return err
			}
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return fmt.Errorf("process %d has not stopped: %w", processes[0].PID, ctx.Err())
		}
	}
}

// processes returns the live processes that are provably the machine's: the
// leader first, those with its tag, their descendants, and the rest of its session.
//
// The session ID is the leader's pid, which may be reused once the leader has
// exited. So the session counts only while one of its processes is known to be the
// machine's in another way, or uses the machine's disk.
func (tree *Tree) processes(t *table, usesDir func(pid int, dir string) bool) []ID {
	if tree.known == nil {
		tree.known = make(map[ID]bool)
	}
	var live []ID
	found := make(map[int]bool)
	var add func(...Info)
	add = func(ps ...Info) {
		for _, p := range ps {
			if found[p.PID] || p.PID == os.Getpid() {
				continue
			}
			found[p.PID], tree.known[p.ID] = true, true
			if !p.Zombie {
				live = append(live, p.ID)
			}
			add(t.children[p.PID]...)
		}
	}
	for _, id := range slices.AppendSeq([]ID{tree.Leader}, maps.Keys(tree.known)) {
		if p, ok := t.byPID[id.PID]; ok && p.ID == id {
			add(p)
		}
	}
	add(t.tagged[tree.Tag]...)
	session := t.sessions[tree.Leader.PID]
	if p, taken := t.byPID[tree.Leader.PID]; tree.Leader.PID != 0 && (!taken || p.ID == tree.Leader) &&
		slices.ContainsFunc(session, func(p Info) bool { return tree.known[p.ID] || usesDir(p.PID, tree.Disk) }) {
		add(session...)
	}
	return live
}

// A table is the process table at one moment, indexed.
type table struct {
	byPID              map[int]Info
	children, sessions map[int][]Info
	tagged             map[string][]Info
}

func newTable(all []Info) *table {
	t := &table{map[int]Info{}, map[int][]Info{}, map[int][]Info{}, map[string][]Info{}}
	for _, p := range all {
		t.byPID[p.PID] = p
		t.children[p.Parent] = append(t.children[p.Parent], p)
		t.sessions[p.Session] = append(t.sessions[p.Session], p)
		t.tagged[p.Tag] = append(t.tagged[p.Tag], p)
	}
	return t
}

// A scanner shares one read of the process table among concurrent callers.
type scanner struct {
	mu    sync.Mutex
	began time.Time
	last  *table
}

var system scanner

// scan returns a table that was read after the call began.
func (s *scanner) scan() (*table, error) {
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.began.After(asked) {
		began := time.Now()
		all, err := All()
		if err != nil {
			return nil, fmt.Errorf("read the process table: %w", err)
		}
		s.began, s.last = began, newTable(all)
	}
	return s.last, nil
}
