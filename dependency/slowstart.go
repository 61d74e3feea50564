package dependency

import (
	"log/slog"
	"time"

	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// slowStart is how long a Start, or a missing input, may last before it is logged.
const slowStart = 10 * time.Second

// minScanInterval spaces the searches for slow starts, each of which visits every node.
const minScanInterval = time.Second

// watchStarts has logSlowStarts called after d, unless it is due already. One timer for
// the supervisor costs much less than one for each run. It is called with mu held.
func (s *supervisor) watchStarts(d time.Duration) {
	if s.startTimer == nil && !s.closing {
		s.startTimer = pause.AfterFuncWeak(d, s, (*supervisor).logSlowStarts)
	}
}

// logSlowStarts logs, once, each run that has been Starting for slowStart.
func (s *supervisor) logSlowStarts() {
	var slow []*lifecycle.Scope
	s.mu.Lock()
	now, next := time.Now(), time.Duration(0)
	for _, n := range s.nodes {
		if n.state != Starting || n.run.loggedSlow {
			continue
		}
		if left := slowStart - now.Sub(n.since); left <= 0 {
			n.run.loggedSlow = true
			slow = append(slow, n.run.scope())
		} else if next == 0 || left < next {
			next = left
		}
	}
	if s.startTimer = nil; next > 0 {
		s.watchStarts(max(next, minScanInterval))
	}
	s.mu.Unlock()
	for _, scope := range slow {
		lifecycle.LogRepeated(scope, slog.LevelInfo, "still starting", "for", slowStart, "status", scope.Status())
	}
}
