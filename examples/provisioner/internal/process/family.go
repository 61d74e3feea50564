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

// A Family is the processes of one machine.
type Family struct {
	Leader    ID // the process that was spawned
	Tag, Disk string

	known  map[ID]bool // the members found so far
	killAt time.Time   // set when SIGTERM is sent
}

// Stop ends every member, with SIGTERM and then with SIGKILL. If ctx ends first,
// another call carries on from there.
func (f *Family) Stop(ctx context.Context) error {
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 200*time.Millisecond) {
		t, err := system.scan()
		if err != nil {
			return err
		}
		members := f.members(t, holds)
		if len(members) == 0 {
			_, err := f.Leader.Ended() // reaps it
			return err
		}
		// SIGTERM is sent once: what the command starts after it is its own clean-up.
		if f.killAt.IsZero() {
			for _, id := range members {
				_ = id.Signal(syscall.SIGTERM) // SIGKILL follows, and reports its failure
			}
			f.killAt = time.Now().Add(TermGrace)
		} else if time.Now().After(f.killAt) {
			for _, id := range members {
				err = errors.Join(err, id.Signal(syscall.SIGKILL))
			}
			if err != nil {
				return err
			}
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return fmt.Errorf("process %d has not stopped: %w", members[0].PID, ctx.Err())
		}
	}
}

// members returns the live processes that are provably the machine's: the
// leader first, those with its tag, their descendants, and the rest of its session.
//
// The session's number is the leader's pid, so it may be a stranger's once the
// leader has gone. It counts only while it has a member that is proved in
// another way, or that holds something on the machine's disk.
func (f *Family) members(t *table, holds func(pid int, dir string) bool) []ID {
	if f.known == nil {
		f.known = make(map[ID]bool)
	}
	var live []ID
	found := make(map[int]bool)
	var add func(...Info)
	add = func(ps ...Info) {
		for _, p := range ps {
			if found[p.PID] || p.PID == os.Getpid() {
				continue
			}
			found[p.PID], f.known[p.ID] = true, true
			if !p.Zombie {
				live = append(live, p.ID)
			}
			add(t.children[p.PID]...)
		}
	}
	for _, id := range slices.AppendSeq([]ID{f.Leader}, maps.Keys(f.known)) {
		if p, ok := t.byPID[id.PID]; ok && p.ID == id {
			add(p)
		}
	}
	add(t.tagged[f.Tag]...)
	session := t.sessions[f.Leader.PID]
	if p, taken := t.byPID[f.Leader.PID]; f.Leader.PID != 0 && (!taken || p.ID == f.Leader) &&
		slices.ContainsFunc(session, func(p Info) bool { return f.known[p.ID] || holds(p.PID, f.Disk) }) {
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

// A scanner reads the process table once for all who are waiting for it.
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
