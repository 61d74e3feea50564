package lifecycle

import (
	"context"
	"time"
)

// An EventKind is a catacomb.EventKind.
type EventKind int

// Package catacomb exports and documents these.
const (
	EventStarted EventKind = iota + 1
	EventStopped
	EventFailed
	EventRetrying
	EventSlowStop
)

// An Event is a catacomb.Event.
type Event struct {
	Kind        EventKind
	Path, Group string
	Err         error
	Took, Next  time.Duration
}

// observers is a list, newest first.
type observers struct {
	observe func(Event)
	earlier *observers
}

type observersKey struct{}

func observersOf(ctx context.Context) *observers {
	o, _ := ctx.Value(observersKey{}).(*observers)
	return o
}

// WithObserver is catacomb.WithObserver.
func WithObserver(ctx context.Context, observe func(Event)) context.Context {
	return context.WithValue(ctx, observersKey{}, &observers{observe, observersOf(ctx)})
}

// notify calls the observers, oldest first. Each gets a goroutine, which contains a
// Goexit as well as a panic.
func (o *observers) notify(ctx context.Context, e Event) {
	if o == nil {
		return
	}
	o.earlier.notify(ctx, e)
	defer BeginCall(ctx, time.Now(), "waiting for", "an observer").End()
	_ = guardAndWait(ctx, func(context.Context) error {
		o.observe(e)
		return nil
	})
}

// nodeEvents is the state of a node that has observers.
type nodeEvents struct {
	observers *observers
	silent    bool // see Options.NoEvents
	slow      bool // EventSlowStop has been emitted; guarded by the node's mu
	began     time.Time
	started   chan struct{} // closed once they have had EventStarted
}

// Emit gives e, with the path and group of ctx's scope, to the observers of ctx. They
// are user code: hold no lock.
func Emit(ctx context.Context, e Event) {
	o := observersOf(ctx)
	if o == nil {
		return
	}
	if s := ScopeOf(ctx); s != nil {
		e.Path, e.Group = s.path, s.group
		s.node.awaitStarted()
	}
	o.notify(ctx, e)
}

// emitsEvents reports whether n's own life is observed.
func (n *Node) emitsEvents() bool { return n.events != nil && !n.events.silent }

// emitStarted is called with mu held. It uses a goroutine of n's, because Invoke's
// caller is another worker, and may hold a lock.
func (n *Node) emitStarted() {
	n.events.began, n.events.started = n.scope.since, make(chan struct{})
	n.startBackground(func(ctx context.Context) {
		defer close(n.events.started)
		n.events.observers.notify(ctx, Event{Kind: EventStarted, Path: n.scope.path, Group: n.scope.group})
	})
}

func (n *Node) awaitStarted() {
	if n.emitsEvents() {
		<-n.events.started
	}
}

// emitSlowStop emits the event once, and keeps n from dying until it has.
func (n *Node) emitSlowStop(age time.Duration) {
	n.mu.Lock()
	first := !n.phase().dead() && !n.events.slow
	if first {
		n.events.slow = true
		n.pending++
	}
	n.mu.Unlock()
	if first {
		defer n.endCall()
		Emit(&n.scope, Event{Kind: EventSlowStop, Took: age})
	}
}

// emitEnd gives the last event of a node that has died with err.
func (n *Node) emitEnd(err error) {
	e := Event{Kind: EventFailed, Err: err, Took: time.Since(n.events.began)}
	if err == nil || isRequest(err) {
		e.Kind, e.Err = EventStopped, nil
	}
	Emit(&n.scope, e)
}
