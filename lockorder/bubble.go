//go:build !lockorder_off

package lockorder

import (
	"time"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// A poller times the waits of one synctest bubble, whose timers stand still
// while any goroutine in it waits for a mutex. It runs in that bubble, and stops
// the clock too, so it lasts no longer than the waits do.
type poller struct {
	bubble int64
	waits  *polled
	next   *poller
}

type polled struct {
	request *request
	since   time.Duration
	next    *polled
}

var pollers struct {
	mu    goruntime.Mutex // guards the list, and the waits of each
	first *poller
}

// poll has r timed by the poller of the caller's bubble.
//
//go:norace
func (r *request) poll() {
	bubble, now := goruntime.Bubble(), goruntime.RealNow()
	if now == 0 {
		return
	}
	pollers.mu.Lock()
	p := pollers.first
	for p != nil && p.bubble != bubble {
		p = p.next
	}
	running := p != nil
	if !running {
		p = &poller{bubble: bubble, next: pollers.first}
		pollers.first = p
	}
	p.waits = &polled{r, now, p.waits}
	pollers.mu.Unlock()
	if !running {
		go p.run(now)
	}
}

//go:norace
func (p *poller) run(start time.Duration) {
	for more := true; more; {
		goruntime.Nap(min((goruntime.RealNow()-start)/4, 10*time.Millisecond))
		var due *polled
		for due, more = p.prune(goruntime.RealNow()); due != nil; due = due.next {
			go due.request.expire()
		}
	}
}

// prune drops the waits that are over, and takes out those that have passed
// their limit. If that leaves none, it retires p.
//
//go:norace
func (p *poller) prune(now time.Duration) (due *polled, more bool) {
	pollers.mu.Lock()
	defer pollers.mu.Unlock()
	for next := &p.waits; *next != nil; {
		switch w := *next; {
		case w.request.isOver():
			*next = w.next
		case now-w.since >= w.request.limit:
			*next, w.next, due = w.next, due, w
		default:
			next = &w.next
		}
	}
	if p.waits != nil {
		return due, true
	}
	next := &pollers.first
	for *next != p {
		next = &(*next).next
	}
	*next = p.next
	return due, false
}
