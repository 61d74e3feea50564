package lifecycle

import (
	"context"
	"fmt"
	"hash/maphash"
	"runtime/pprof"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// Label is the pprof label, and the log attribute, that holds a worker's path.
const Label = "worker"

// A Scope is the context of a node, or of one of its entries.
type Scope struct {
	context.Context
	node       *Node
	name, path string
	labels     context.Context // see cachedLabels; nil if Context has them

	// These are guarded by node.mu.
	since  time.Time // when its state began
	status string
	waits  []*Wait
}

type scopeKey struct{}

// ScopeOf returns the nearest scope, or nil outside a node.
func ScopeOf(ctx context.Context) *Scope {
	s, _ := ctx.Value(scopeKey{}).(*Scope)
	return s
}

// init makes s a context under ctx, whose nearest scope is above.
func (s *Scope) init(ctx context.Context, n *Node, above *Scope, name string) {
	s.node, s.name, s.path = n, name, name
	if above != nil {
		s.path = above.path + "/" + name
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

var (
	labelCache [256]atomic.Value // of context.Context
	labelSeed  = maphash.MakeSeed()
)

// cachedLabels returns a context that has only the label for path. Making one takes
// three allocations, and paths recur, as tasks repeat and workers restart.
func cachedLabels(path string) context.Context {
	cached := &labelCache[maphash.String(labelSeed, path)%uint64(len(labelCache))]
	if ctx, ok := cached.Load().(context.Context); ok {
		if has, _ := pprof.Label(ctx, Label); has == path {
			return ctx
		}
	}
	ctx := pprof.WithLabels(context.Background(), pprof.Labels(Label, path))
	cached.Store(ctx)
	return ctx
}

// newScope returns the scope of an entry, under ctx.
func (n *Node) newScope(ctx context.Context, name string) *Scope {
	s := &Scope{since: time.Now()}
	s.init(ctx, n, &n.scope, name)
	return s
}

func (s *Scope) Value(key any) any {
	if _, ok := key.(scopeKey); ok {
		return s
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
func (s *Scope) Status() string {
	s.node.mu.Lock()
	defer s.node.mu.Unlock()
	return s.describe().Status
}

// maxWaits is how many of one scope's waits its status names.
const maxWaits = 10

// describe says what s is doing. It is called with node.mu held.
func (s *Scope) describe() Description {
	if len(s.waits) == 0 {
		return Description{Name: s.name, Since: s.since, Status: s.status}
	}
	var texts []string
	for _, w := range s.waits[:min(len(s.waits), maxWaits)] {
		texts = append(texts, *w.text.Load())
	}
	if more := len(s.waits) - maxWaits; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return Description{Name: s.name, Since: s.since, Status: strings.Join(texts, "; "), WaitingSince: s.waits[0].since}
}

// A Wait is something that a worker is waiting for, which stands in for its status.
type Wait struct {
	scope *Scope // nil outside a node
	since time.Time
	text  atomic.Pointer[string]
}

// BeginWait makes text the status of ctx's worker or task, if it has one, until End.
func BeginWait(ctx context.Context, since time.Time, text string) *Wait {
	w := &Wait{scope: ScopeOf(ctx), since: since}
	w.Set(text)
	if s := w.scope; s != nil {
		s.node.mu.Lock()
		defer s.node.mu.Unlock()
		s.waits = append(s.waits, w)
	}
	return w
}

// Set says what is awaited now, and why.
func (w *Wait) Set(text string) { w.text.Store(&text) }

// End stops showing the wait.
func (w *Wait) End() {
	if s := w.scope; s != nil {
		s.node.mu.Lock()
		defer s.node.mu.Unlock()
		if i := slices.Index(s.waits, w); i >= 0 {
			s.waits = slices.Delete(s.waits, i, i+1)
		}
	}
}
