package dependency

import (
	"slices"
	"strings"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/lifecycle"
)

// A State is the lifecycle state of a manifold, or of a set's member.
type State string

// The states. The package's documentation has a diagram of the transitions.
const (
	Waiting    State = "waiting"     // for a required input, or for its turn to start
	Starting   State = "starting"    // Start has not returned
	Running    State = "running"     // its value is handed out
	Stopping   State = "stopping"    // its run is ending, or will once its dependents have
	BackingOff State = "backing off" // until NextStart
	Resting    State = "resting"     // after ErrMissing, until an input changes
	Failed     State = "failed"      // not retried until an input changes or Restart
	Stopped    State = "stopped"     // the engine or set has shut down
)

// A Status is a snapshot of a manifold, or of a set's member.
type Status struct {
	State State
	Since time.Time // when State began

	Starts   int // calls of Start
	Failures int // in a row

	// LastError is from the last run that had one, and stays after a recovery.
	LastError error

	// NextStart is when BackingOff ends.
	NextStart time.Time

	// BlockedOn names the required inputs that are not running, when Waiting, and
	// the dependents that have not yet stopped, when Stopping. It is sorted.
	BlockedOn []string
}

// visible reports whether n appears in Status and Report.
func (n *node) visible() bool { return n.def != nil || n.run != nil }

// status is called with mu held.
func (n *node) status(now time.Time) Status {
	st := Status{
		State:     n.state,
		Since:     n.since,
		Starts:    n.starts,
		Failures:  n.counts.failures.Failures,
		LastError: n.lastErr,
		NextStart: n.nextStart,
		BlockedOn: namesOf(n.blockers()),
	}
	if n.state == Running && now.Sub(n.since) >= n.def.backoff.Steady() {
		st.Failures = 0
	}
	slices.Sort(st.BlockedOn)
	return st
}

// blockers returns the nodes that n is waiting for.
func (n *node) blockers() (nodes []*node) {
	switch n.state {
	case Waiting:
		for _, e := range n.inputs {
			if !e.optional && e.from.state != Running {
				nodes = append(nodes, e.from)
			}
		}
	case Stopping:
		for _, e := range n.run.users {
			nodes = append(nodes, e.to.node)
		}
	}
	return nodes
}

// report has a child for each node, with whatever its run owns beneath it.
func (s *supervisor) report() catacomb.Report {
	report := s.c.Report()
	runs := make(map[string]*catacomb.Report, len(report.Children))
	for i := range report.Children {
		runs[report.Children[i].Name] = &report.Children[i]
	}

	now := time.Now()
	s.mu.Lock()
	nodes := make([]*snapshot, 0, len(s.nodes)) // pointers, which are quicker to sort
	for _, n := range s.nodes {
		if n.visible() {
			nodes = append(nodes, n.snapshot(now))
		}
	}
	s.mu.Unlock()
	slices.SortFunc(nodes, func(a, b *snapshot) int { return strings.Compare(a.name, b.name) })

	turnStatus := s.turns.status()
	report.Children = slices.Grow([]catacomb.Report(nil), len(nodes))
	for _, n := range nodes {
		r := catacomb.Report{Name: n.name}
		if run := runs[n.name]; run != nil && n.live {
			r = *run
		}
		if n.queued {
			r.Status = turnStatus
		}
		if n.def != nil && !s.isSet {
			r.Inputs = make([]string, len(n.def.declared)) // not nil, which is how inspect knows a manifold
			for i, decl := range n.def.declared {
				r.Inputs[i] = decl.name
			}
		}
		n.describe(&r)
		report.Children = append(report.Children, r)
	}
	return report
}

// A snapshot is what a report needs of a node, copied with mu held.
type snapshot struct {
	Status
	name, lastMsg             string
	def                       *definition
	live, queued              bool
	unblockedAt, failingSince time.Time
	restarts                  *backoff.Series // nil unless it keeps restarting
}

func (n *node) snapshot(now time.Time) *snapshot {
	st := &snapshot{
		Status:      n.status(now),
		name:        n.name,
		lastMsg:     n.lastMsg,
		def:         n.def,
		live:        n.run != nil,
		queued:      n.place != nil,
		unblockedAt: n.unblockedAt,
	}
	if n.history != nil {
		st.failingSince = n.history.failingSince
	}
	if series, ok := n.ownSeries(now); ok {
		st.restarts = new(series)
	}
	return st
}

// describe adds st to a report, leaving out default values.
func (st *snapshot) describe(r *catacomb.Report) {
	r.State, r.Since = string(st.State), st.Since
	if r.Error == "" && st.State != Running {
		r.Error = st.lastMsg
	}
	if st.Starts > 1 {
		lifecycle.SetDetail(&r.Details, lifecycle.DetailStarts, st.Starts)
	}
	if st.Failures > 0 {
		lifecycle.SetDetail(&r.Details, lifecycle.DetailFailures, st.Failures)
		if st.Starts > 1 { // else Since says as much
			lifecycle.SetDetail(&r.Details, lifecycle.DetailFailingSince, st.failingSince)
		}
	}
	if st.restarts != nil {
		lifecycle.SetDetail(&r.Details, lifecycle.DetailRestarts, st.restarts.Count)
		lifecycle.SetDetail(&r.Details, lifecycle.DetailRestartingSince, st.restarts.Since)
		lifecycle.SetDetail(&r.Details, lifecycle.DetailRestartCause, st.restarts.Cause)
	}
	switch {
	case st.State == BackingOff:
		lifecycle.SetDetail(&r.Details, lifecycle.DetailNextStart, st.NextStart)
	case st.State == Waiting && !st.queued:
		lifecycle.SetDetail(&r.Details, lifecycle.DetailBlockedOn, st.BlockedOn)
	case len(st.BlockedOn) > 0:
		r.Status = "waiting for its dependents to stop: " + strings.Join(elide(st.BlockedOn, 10), ", ")
		lifecycle.SetDetail(&r.Details, lifecycle.DetailStopsAfter, len(st.BlockedOn))
	case st.State == Stopping && st.unblockedAt.After(st.Since):
		lifecycle.SetDetail(&r.Details, lifecycle.DetailUnblockedAt, st.unblockedAt)
	}
}
