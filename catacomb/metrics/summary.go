package metrics

import (
	"slices"
	"time"

	"github.com/sexton/sexton/catacomb"
)

// states are the values of the label "state". A program's own come under the last.
var states = [...]string{
	"inert", "running", "dying", "dead",
	"waiting", "starting", "stopping", "backing off", "resting", "failed", "stopped",
	"other",
}

// A summary is what the gauges need of a tree of reports.
type summary struct {
	dead    bool
	workers [len(states)]int
	queues  []queueAt
	ledgers ledgerStats
}

type queueAt struct {
	path []string // the names of the reports, from the root's
	queueStats
}

type queueStats struct {
	depth, failing int
	oldest         time.Duration
}

func (q queueStats) plus(r queueStats) queueStats {
	return queueStats{q.depth + r.depth, q.failing + r.failing, max(q.oldest, r.oldest)}
}

type ledgerStats struct {
	releases, strays, missing int
	oldest                    time.Duration
}

func (l ledgerStats) plus(m ledgerStats) ledgerStats {
	return ledgerStats{l.releases + m.releases, l.strays + m.strays, l.missing + m.missing, max(l.oldest, m.oldest)}
}

func summarize(root *catacomb.Report) *summary {
	s := &summary{dead: root.State == "dead"}
	s.add(root, make([]string, 0, 16))
	return s
}

// add reads the details that retry.Queue and ledger.Ledger document for their reports.
func (s *summary) add(r *catacomb.Report, owners []string) {
	path := append(owners, r.Name)

	state := slices.Index(states[:], r.State)
	if state < 0 {
		state = len(states) - 1
	}
	s.workers[state]++

	if oldest, ok := r.Details["oldestKeyAge"].(time.Duration); ok {
		s.queues = append(s.queues, queueAt{slices.Clone(path), queueStats{count(r, "queueDepth"), count(r, "failingKeys"), oldest}})
	}

	l := ledgerStats{releases: count(r, "releasing"), strays: count(r, "strays"), missing: count(r, "missing")}
	if since, ok := r.Details["releasingSince"].(time.Time); ok {
		l.oldest = time.Since(since)
	}
	s.ledgers = s.ledgers.plus(l)

	for i := range r.Children {
		s.add(&r.Children[i], path)
	}
}

func count(r *catacomb.Report, detail string) int {
	n, _ := r.Details[detail].(int)
	return n
}
