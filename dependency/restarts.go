package dependency

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/backoff"
)

// A change is why the supervisor restarts a run that has not failed.
type change struct {
	kind  changeKind
	input *node // of inputChanged
}

type changeKind uint8

const (
	inputChanged changeKind = iota + 1
	specChanged
	specUnequal
	restartCalled
	reinstalled
)

var changeTexts = [...]string{
	inputChanged:  "an input started or stopped",
	specChanged:   "its spec changed",
	specUnequal:   "its spec is not equal to itself",
	restartCalled: "Restart was called",
	reinstalled:   "it was removed and added again",
}

// A restartHistory is kept for a node from its first restart.
type restartHistory struct {
	backoff.Restarts
	input        string    // the last that restarted it
	failingSince time.Time // the first of the failures in a row
}

func (n *node) ensureHistory() *restartHistory {
	if n.history == nil {
		n.history = new(restartHistory)
	}
	return n.history
}

// recordRestart adds a finished run to its node's history. Msg is its error's text.
func (r *run) recordRestart(now time.Time, msg string) {
	kind := r.exit.kind
	if kind == missing || kind == uninstalled || kind == stopped && r.changedBy == 0 {
		return
	}
	switch h, b := r.node.ensureHistory(), r.def.backoff; {
	case kind == bounced:
		h.Changed(b, now, r.exit.lived, msg)
	case kind != stopped:
		h.Failed(b, now, r.exit.lived, msg)
	case r.changedBy == specUnequal: // a fault, however seldom it is put
		h.Failed(b, now, r.exit.lived, changeTexts[specUnequal])
	default:
		h.Changed(b, now, r.exit.lived, changeTexts[r.changedBy])
		if r.changedInput != nil {
			h.input = r.changedInput.name
		}
	}
}

// series reports whether n keeps restarting, for whatever cause.
func (n *node) series(now time.Time) (backoff.Series, bool) {
	if n.history == nil || n.def == nil {
		return backoff.Series{}, false
	}
	var up time.Duration
	switch {
	case n.run != nil && n.run.phase >= phaseDying:
		up = n.run.exit.lived
	case n.run != nil:
		up = now.Sub(n.run.began)
	case n.state == Waiting:
		up = now.Sub(n.since)
	case n.state != BackingOff:
		return backoff.Series{}, false // it is not going to be restarted
	}
	return n.history.Current(n.def.backoff, now, up)
}

// ownSeries is series, but leaves out a node that only follows an input which keeps
// restarting, so that one fault is one problem.
func (n *node) ownSeries(now time.Time) (backoff.Series, bool) {
	s, ok := n.series(now)
	if !ok || s.Cause != changeTexts[inputChanged] {
		return s, ok
	}
	for _, e := range n.inputs {
		if _, follows := e.from.series(now); follows {
			return backoff.Series{}, false
		}
	}
	s.Cause = fmt.Sprintf("its input %q started or stopped", n.history.input)
	return s, true
}

// restartsLine returns the line to log, if one is due, about a node that has been
// restarted with no error.
func (n *node) restartsLine(now time.Time) logLine {
	s, ok := n.ownSeries(now)
	if ok {
		ok, _ = n.logLimiter(Running).Allow(now, s.Cause)
	}
	if !ok {
		return logLine{}
	}
	return logLine{level: slog.LevelWarn, msg: "keeps restarting", attrs: []any{"reason", s.Cause, "restarts", s.Count, "in", now.Sub(s.Since).Round(time.Millisecond)}}
}
