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
	failure, settled := r.inv.Scope.Failure()
	first, _ := split(failure)
	early := &earlyCause{done: make(chan struct{})}
	s := r.s
	s.mu.Lock()
	switch {
	case r.slow == nil: // it has ended after all
		first = nil
	case first == nil || !settled:
		r.slow.Reset(slowEnd)
	default:
		r.early = early
	}
	s.mu.Unlock()
	if first == nil {
		return
	}
	if !settled {
		// Its worker's own Wait may yet say something else, so this is only shown.
		r.show(first)
		return
	}
	r.filter(first, func(first error, later []error) {
		defer close(early.done)
		early.first, early.later = first, later
		if classify(first) == fatal {
			err := marker.SpendAll(first)
			s.noteFatal(err, err.Error())
			s.fail(err)
		}
		r.show(first)
	})
}

// show makes err the last error of a run that is still stopping, and logs it.
func (r *run) show(err error) {
	if err == nil || classify(err).isRequest() {
		return
	}
	err = marker.SpendAll(err)
	s, n, msg := r.s, r.node, err.Error()
	due := false
	s.mu.Lock()
	if n.run == r && !r.disowned {
		n.lastErr, n.lastMsg = err, msg
		due, _ = n.pacer(Stopping).Due(time.Now(), msg)
	}
	s.mu.Unlock()
	if due {
		core.Log(r.inv.Scope, slog.LevelWarn, "failed, and is slow to stop", "error", err)
	}
}
