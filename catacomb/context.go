package catacomb

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// WithLogger returns a context under which workers log to l.
func WithLogger(ctx context.Context, l *slog.Logger) context.Context {
	return core.WithLogger(ctx, l)
}

// Logger returns the logger given to [WithLogger], or else [slog.Default].
// Inside a catacomb it has the path of the worker or task as the attribute
// "worker".
func Logger(ctx context.Context) *slog.Logger { return core.Logger(ctx) }

// SetStatus says what the worker or task that was given ctx is doing, for its
// [Report] and for the log of a slow shutdown. Outside a catacomb it does nothing.
func SetStatus(ctx context.Context, status string) {
	if s := scopeOf(ctx); s != nil {
		s.c.mu.Lock()
		defer s.c.mu.Unlock()
		s.status = status
	}
}

// A scope is the context of a catacomb or of a member. It is a [core.Scope].
type scope struct {
	context.Context
	c          *Catacomb
	name, path string

	// These are guarded by c.mu.
	status string
	waits  []*core.Wait
}

func scopeOf(ctx context.Context) *scope {
	s, _ := core.ScopeOf(ctx).(*scope)
	return s
}

// init makes s a context under ctx, whose nearest scope is above.
func (s *scope) init(ctx context.Context, c *Catacomb, above *scope, name string) {
	s.c, s.name, s.path = c, name, name
	if above != nil {
		s.path = above.path + "/" + name
	}
	s.Context = pprof.WithLabels(ctx, pprof.Labels(core.Label, s.path))
}

// newScope returns the scope of a member, under ctx.
func (c *Catacomb) newScope(ctx context.Context, name string) *scope {
	s := new(scope)
	s.init(ctx, c, &c.scope, name)
	return s
}

func (s *scope) Value(key any) any {
	if _, ok := key.(core.ScopeKey); ok {
		return s
	}
	return s.Context.Value(key)
}

// String keeps fmt from reading fields that need the lock.
func (s *scope) String() string { return fmt.Sprintf("catacomb.Context(%s)", s.path) }

func (s *scope) Path() string             { return s.path }
func (s *scope) Group() *hook.Group       { return &s.c.group }
func (s *scope) Doomed() bool             { return s.c.doomed() }
func (s *scope) Release()                 { s.c.releaseInvocation() }
func (s *scope) Bind(w core.Worker) error { return s.c.bind(w) }

func (s *scope) Killed() bool {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	return s.c.cut != nil
}

func (s *scope) Failure() (err error, settled bool) {
	s.c.mu.Lock()
	errs, leader := s.c.errs, s.c.leader
	s.c.mu.Unlock()
	if leader == nil {
		return errs.result(), true
	}
	if leader.site != nil && leader.site.invoked.Load() {
		err, _ = leader.site.scope.Failure()
	}
	return err, false
}

func (s *scope) Status() string {
	var r Report
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.describe(&r)
	return r.Status
}

func (s *scope) BeginWait(w *core.Wait) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.waits = append(s.waits, w)
}

func (s *scope) EndWait(w *core.Wait) {
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	if i := slices.Index(s.waits, w); i >= 0 {
		s.waits = slices.Delete(s.waits, i, i+1)
	}
}

// maxWaits is how many of one scope's waits its status names.
const maxWaits = 10

// describe fills in what s is doing. It is called with c.mu held.
func (s *scope) describe(r *Report) {
	r.Name, r.Status = s.name, s.status
	if len(s.waits) == 0 {
		return
	}
	var texts []string
	for _, w := range s.waits[:min(len(s.waits), maxWaits)] {
		texts = append(texts, w.String())
	}
	if more := len(s.waits) - maxWaits; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	r.Status = strings.Join(texts, "; ")
	r.Details = map[string]any{core.DetailWaitingSince: s.waits[0].Since}
}
