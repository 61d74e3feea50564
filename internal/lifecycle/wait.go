package lifecycle

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"
)

// LongWait is how long a wait may last before it counts as a problem.
const LongWait = 10 * time.Second

// A Wait is something that a worker is waiting for, which its report shows as its
// status. Outside a node it is nil, and its methods do nothing.
type Wait struct {
	scope *Scope
	since time.Time
	verb  string // only of a call

	// These are guarded by scope.node.mu.
	text       string
	failure    string
	nextTry    time.Time
	prev, next *Wait // in a ring, oldest first
}

// BeginWait makes text the status of ctx's worker or task, until End.
func BeginWait(ctx context.Context, since time.Time, text string) *Wait {
	s := ScopeOf(ctx)
	if s == nil {
		return nil
	}
	return s.addWait(&Wait{scope: s, since: since, text: text})
}

var callPool = sync.Pool{New: func() any { return new(Wait) }}

// BeginCall is [BeginWait] for a call that is usually quick. It does not allocate, and
// shows only once it has lasted [LongWait]. The Wait must not be used after End.
func BeginCall(ctx context.Context, since time.Time, verb, what string) *Wait {
	s := ScopeOf(ctx)
	if s == nil {
		return nil
	}
	w := callPool.Get().(*Wait)
	w.scope, w.since, w.verb, w.text = s, since, verb, what
	return s.addWait(w)
}

func (s *Scope) addWait(w *Wait) *Wait {
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	if s.waits == nil {
		s.waits, w.prev, w.next = w, w, w
	} else {
		w.prev, w.next = s.waits.prev, s.waits
		w.prev.next, w.next.prev = w, w
	}
	return w
}

// Set says what is awaited now, and why.
func (w *Wait) Set(text string) {
	if w != nil {
		w.scope.node.mu.Lock()
		defer w.scope.node.mu.Unlock()
		w.text = text
	}
}

// SetError makes text the error in the report, for a wait that follows a failure.
func (w *Wait) SetError(text string) {
	if w != nil {
		w.scope.node.mu.Lock()
		defer w.scope.node.mu.Unlock()
		w.failure = text
	}
}

// SetNext says when the next try is due. The zero time is none.
func (w *Wait) SetNext(t time.Time) {
	if w != nil {
		w.scope.node.mu.Lock()
		defer w.scope.node.mu.Unlock()
		w.nextTry = t
	}
}

// End stops showing the wait.
func (w *Wait) End() {
	if w == nil {
		return
	}
	s := w.scope
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	switch {
	case w.next == nil:
		return
	case w.next == w:
		s.waits = nil
	case s.waits == w:
		s.waits = w.next
	}
	w.prev.next, w.next.prev = w.next, w.prev
	w.prev, w.next = nil, nil
	if w.verb != "" {
		*w = Wait{}
		callPool.Put(w)
	}
}

// maxWaits is how many of one scope's waits its status names.
const maxWaits = 10

// describe says what s is doing. It is called with node.mu held.
func (s *Scope) describe() Description {
	d := Description{Name: s.name, Since: s.since, Status: s.status}
	if s.waits == nil {
		return d
	}
	var texts []string
	shown, onlyCalls, now := 0, true, time.Now()
	for w := s.waits; w != nil; w = w.after() {
		if w.verb != "" && now.Sub(w.since) < LongWait {
			continue
		}
		if shown++; shown == 1 || w.since.Before(d.WaitingSince) {
			d.WaitingSince, d.NextTry = w.since, w.nextTry
		}
		if w.failure != "" && d.Error == "" {
			d.Error, d.FailingSince = w.failure, w.since
		}
		if onlyCalls = onlyCalls && w.verb != ""; shown <= maxWaits {
			texts = append(texts, strings.TrimPrefix(w.verb+" "+w.text, " "))
		}
	}
	if shown > maxWaits {
		texts = append(texts, fmt.Sprintf("and %d more", shown-maxWaits))
	}
	if onlyCalls && s.status != "" {
		texts = append(texts, s.status) // it may have been set inside the call
	}
	d.Status = strings.Join(texts, "; ")
	return d
}

// after returns the next wait of w's scope, or nil after the last.
func (w *Wait) after() *Wait {
	if w.next == w.scope.waits {
		return nil
	}
	return w.next
}
