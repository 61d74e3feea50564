package lifecycle

import (
	"context"
	"fmt"
	"runtime/pprof"
	"time"
)

// A Scope is the context of a node, or of one of its entries.
type Scope struct {
	context.Context
	node       *Node
	name, path string
	group      string          // path, with * for each key
	labels     context.Context // see cachedLabels; nil if Context has them

	// These are guarded by node.mu.
	since  time.Time // when its state began
	status string
	waits  *Wait // the oldest
}

type scopeKey struct{}

// ScopeOf returns the nearest scope, or nil outside a node.
func ScopeOf(ctx context.Context) *Scope {
	s, _ := ctx.Value(scopeKey{}).(*Scope)
	return s
}

// init makes s a context under ctx, whose nearest scope is above.
func (s *Scope) init(ctx context.Context, n *Node, above *Scope, name string, keyed bool) {
	var path, group string
	if above != nil {
		path, group = above.path, above.group
	}
	s.node, s.name, s.path = n, name, JoinPath(path, name)
	switch {
	case keyed:
		s.group = JoinPath(group, "*")
	case group != path:
		s.group = JoinPath(group, name)
	default:
		s.group = s.path
	}
	pprof.ForLabels(ctx, func(key, _ string) bool {
		if key != Label {
			s.Context = pprof.WithLabels(ctx, pprof.Labels(Label, s.path))
		}
		return key == Label
	})
	if s.Context == nil {
		s.Context, s.labels = ctx, cachedLabels(s.path)
	}
}

// newScope returns the scope of an entry, under ctx.
func (n *Node) newScope(ctx context.Context, name string) *Scope {
	s := &Scope{since: time.Now()}
	s.init(ctx, n, &n.scope, name, false)
	return s
}

// keyScope returns the scope of one key of a queue, under ctx, which is from n's.
func (n *Node) keyScope(ctx context.Context, name string) *Scope {
	s := &Scope{since: time.Now()}
	s.init(ctx, n, &n.scope, name, true)
	return s
}

func (s *Scope) Value(key any) any {
	switch key.(type) {
	case scopeKey:
		return s
	case observersKey: // answered here, so that starting a worker does not search every context above
		if s.node.events == nil {
			return nil
		}
		return s.node.events.observers
	}
	if s.labels != nil {
		if labels := s.labels.Value(key); labels != nil {
			return labels
		}
	}
	return s.Context.Value(key)
}

// String keeps fmt from reading fields that need the lock.
func (s *Scope) String() string { return fmt.Sprintf("catacomb.Context(%s)", s.path) }

// Path names the node or entry.
func (s *Scope) Path() string { return s.path }

// Node returns the node that s, or its entry, belongs to.
func (s *Scope) Node() *Node { return s.node }

// Stopping reports whether a shutdown has reached s itself. A dying owner is not
// enough: an engine's inputs serve on until their dependents have stopped.
func (s *Scope) Stopping() bool { return s.node.SelfOrOwnerDying() && s.Err() != nil }

// SetStatus is catacomb.SetStatus.
func (s *Scope) SetStatus(status string) {
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	s.status = status
}

// Status returns what a report would give as the status.
func (s *Scope) Status() string { return s.Describe().Status }

// Describe says what s is doing.
func (s *Scope) Describe() Description {
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	return s.describe()
}
