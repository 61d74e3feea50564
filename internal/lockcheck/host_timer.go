package lockcheck

import (
	"cmp"
	"math"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

const defaultLongWait = 30 * time.Second

// LongWaitLimit is what lockorder.SetLongWait was last given.
var LongWaitLimit atomic.Int64

func longWaitLimit() int64 { return cmp.Or(load(&LongWaitLimit), int64(defaultLongWait)) }

// A waitTimer times one goroutine's waits in real time, even in a bubble.
type waitTimer struct{ timer *time.Timer }

// start has r.expire called after so many nanoseconds.
//
//go:norace
func (t *waitTimer) start(r *request, nanos int64) {
	switch d := time.Duration(nanos); {
	case t.timer != nil:
		t.timer.Reset(d)
	case goruntime.InBubble():
		r.poll(d)
	default:
		t.timer = time.AfterFunc(math.MaxInt64, r.expire) // expire must find it set
		t.timer.Reset(d)
	}
}

// stop reports whether it has prevented that call.
//
//go:norace
func (t *waitTimer) stop() bool { return t.timer != nil && t.timer.Stop() }

// A poller times the waits of one synctest bubble, whose timers stand still
// while any goroutine in it waits for a mutex. It runs in that bubble, and stops
// the clock too, so it lasts no longer than the waits do.
type poller struct {
	bubble int64
	waits  *polledWait
	next   *poller
}

type polledWait struct {
	request  *request
	deadline time.Duration
	next     *polledWait
}

var pollers struct {
	mu    mutex // guards the list, and the waits of each
	first *poller
}

// poll has r timed by the poller of the caller's bubble.
//
//go:norace
func (r *request) poll(d time.Duration) {
	bubble, at := goruntime.Bubble(), goruntime.RealNow()
	if at == 0 {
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
	p.waits = &polledWait{r, at + min(d, math.MaxInt64-at), p.waits}
	pollers.mu.Unlock()
	if !running {
		go p.run(at)
	}
}

//go:norace
func (p *poller) run(start time.Duration) {
	for more := true; more; {
		goruntime.RealSleep(min((goruntime.RealNow()-start)/4, 10*time.Millisecond))
		var due *polledWait
		for due, more = p.prune(goruntime.RealNow()); due != nil; due = due.next {
			go due.request.expire()
		}
	}
}

// prune drops the waits that are over, and takes out those that have passed
// their deadline. If that leaves none, it retires p.
//
//go:norace
func (p *poller) prune(at time.Duration) (due *polledWait, more bool) {
	pollers.mu.Lock()
	defer pollers.mu.Unlock()
	for next := &p.waits; *next != nil; {
		switch w := *next; {
		case w.request.over.Load():
			*next = w.next
		case at >= w.deadline:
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
