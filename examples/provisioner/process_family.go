//go:build linux || darwin

package main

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

// termGrace is the time from SIGTERM to SIGKILL.
const termGrace = 2 * time.Second

// A family is the processes of one machine.
type family struct {
	leader    processID // the process that was spawned
	tag, disk string
	known     map[processID]bool // the members found so far
	killAt    time.Time          // set when SIGTERM is sent
}

// stop ends every member, with SIGTERM and then with SIGKILL. If ctx ends first,
// another call carries on from there.
func (f *family) stop(ctx context.Context, s *scanner) error {
	for delay := 10 * time.Millisecond; ; delay = min(2*delay, 200*time.Millisecond) {
		t, err := s.scan()
		if err != nil {
			return err
		}
		members := f.members(t, holds)
		if len(members) == 0 {
			_, err := f.leader.ended() // reaps it
			return err
		}
		// SIGTERM is sent once: what the command starts after it is its own clean-up.
		if f.killAt.IsZero() {
			for _, id := range members {
				_ = id.signal(syscall.SIGTERM) // SIGKILL follows, and reports its failure
			}
			f.killAt = time.Now().Add(termGrace)
		} else if time.Now().After(f.killAt) {
			for _, id := range members {
				err = errors.Join(err, id.signal(syscall.SIGKILL))
			}
			if err != nil {
				return err
			}
		}
		if err := pause(ctx, delay); err != nil {
			return fmt.Errorf("process %d has not stopped: %w", members[0].pid, err)
		}
	}
}

// members returns the live processes that are provably the machine's: the
// leader first, those with its tag, their descendants, and the rest of its session.
//
// The session's number is the leader's pid, so it may be a stranger's once the
// leader has gone. It counts only while it has a member that is proved in
// another way, or that holds something on the machine's disk.
func (f *family) members(t *table, holds func(pid int, dir string) bool) []processID {
	if f.known == nil {
		f.known = make(map[processID]bool)
	}
	var live []processID
	found := make(map[int]bool)
	var add func(...process)
	add = func(ps ...process) {
		for _, p := range ps {
			if found[p.pid] || p.pid == os.Getpid() {
				continue
			}
			found[p.pid], f.known[p.processID] = true, true
			if !p.zombie {
				live = append(live, p.processID)
			}
			add(t.children[p.pid]...)
		}
	}
	for _, id := range slices.AppendSeq([]processID{f.leader}, maps.Keys(f.known)) {
		if p, ok := t.byPID[id.pid]; ok && p.processID == id {
			add(p)
		}
	}
	add(t.tagged[f.tag]...)
	session := t.sessions[f.leader.pid]
	if p, taken := t.byPID[f.leader.pid]; f.leader.pid != 0 && (!taken || p.processID == f.leader) &&
		slices.ContainsFunc(session, func(p process) bool { return f.known[p.processID] || holds(p.pid, f.disk) }) {
		add(session...)
	}
	return live
}

// A table is the process table at one moment, indexed.
type table struct {
	byPID              map[int]process
	children, sessions map[int][]process
	tagged             map[string][]process
}

func newTable(all []process) *table {
	t := &table{map[int]process{}, map[int][]process{}, map[int][]process{}, map[string][]process{}}
	for _, p := range all {
		t.byPID[p.pid] = p
		t.children[p.parent] = append(t.children[p.parent], p)
		t.sessions[p.session] = append(t.sessions[p.session], p)
		t.tagged[p.tag] = append(t.tagged[p.tag], p)
	}
	return t
}

// A scanner reads the process table once for all who are waiting for it.
type scanner struct {
	mu    sync.Mutex
	began time.Time
	last  *table
}

// scan returns a table that was read after the call began.
func (s *scanner) scan() (*table, error) {
	asked := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.began.After(asked) {
		began := time.Now()
		all, err := processes()
		if err != nil {
			return nil, fmt.Errorf("read the process table: %w", err)
		}
		s.began, s.last = began, newTable(all)
	}
	return s.last, nil
}
