package dependency

import (
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/marker"
)

// slowEnd is how long a run that has failed may take to end, with its dependents,
// before its failure is dealt with all the same. One of them may never stop.
const slowEnd = 5 * time.Second

// An earlyCause is the filtered first cause of a run that has not ended yet.
type earlyCause struct {
	done  chan struct{} // closed once the rest is set, and has been acted on
	first error
	later []error
}

// judgeEarly records and logs the first cause of a failed run, and stops the
// supervisor if that is fatal. What becomes of the run is still settled at its end.
func (r *run) judgeEarly() {
	if r.inv.Scope.Killed() {
		return // its own Kill is the cause
	}
	first, _ := split(r.inv.Scope.Failure())
	early := &earlyCause{done: make(chan struct{})}
	s := r.s
	s.mu.Lock()
	switch {
	case r.slow == nil: // it has ended after all
		first = nil
	case first == nil:
		r.slow.Reset(slowEnd) // its worker has yet to say why it is dying
	default:
		r.early = early
	}
	s.mu.Unlock()
	if first == nil {
		return
	}
	r.filter(first, func(first error, later []error) {
		defer close(early.done)
		early.first, early.later = first, later
		if cause := classify(first); first != nil && !cause.isRequest() {
			r.tell(cause, marker.SpendAll(first))
		}
	})
}

func (r *run) tell(cause cause, err error) {
	s, n, msg := r.s, r.node, err.Error()
	if cause == fatal {
		s.noteFatal(err, msg)
		s.fail(err)
	}
	s.mu.Lock()
	if !r.disowned {
		n.lastErr, n.lastMsg = err, msg
	}
	due, _ := n.pacer.Due(time.Now(), string(Stopping)+msg)
	s.mu.Unlock()
	if due {
		core.Log(r.inv.Scope, slog.LevelWarn, "failed, and is slow to stop", "error", err)
	}
}
