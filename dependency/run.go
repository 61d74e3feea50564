package dependency

import (
	"context"
	"log/slog"
	"runtime"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

// A run is one instance of a manifold or of a set's member: a catacomb, from the call of
// Start until its exit has been handled.
type run struct {
	c     catacomb.Catacomb
	s     *supervisor
	node  *node
	def   *definition
	began time.Time

	// The rest is guarded by s.mu.
	value     any
	startTook time.Duration // until it returned the value, if published
	uses      []edge[*run]  // from the runs of its inputs
	users     edges[*run]   // to the live runs that have its value as an input

	phase        phase
	reason       stopReason // set once, as it leaves phaseAlive
	uninstalled  bool       // so it must not change its node's counts or last error
	hasTurn      bool       // counted in s.turns
	inStart      bool       // kept only with a turn
	loggedSlow   bool       // as still starting
	published    bool       // its value was handed out
	changedBy    changeKind // the first change that came
	changedInput *node      // of inputChanged
	exit         exitInfo
	slow         *slowStop // nil unless it has been slow to stop

	done   pause.Signal // fired when it is detached from its node
	result error        // set before done is fired
}

func (r *run) scope() *lifecycle.Scope { return lifecycle.NodeOf(&r.c).Scope() }

// A phase is how far a run has got. It only moves forward:
//
//	alive ──▶ killed ──▶ dying ──▶ cleanup ──▶ dead
//	  └────────────────────▲
type phase uint8

const (
	phaseAlive   phase = iota
	phaseKilled        // the supervisor has decided to kill it
	phaseDying         // its catacomb is dying, and its Defers wait for its users
	phaseCleanup       // its users are dead, so its Defers may run
	phaseDead
)

// A stopReason is why a run left phaseAlive.
type stopReason uint8

const (
	stopRequested  stopReason = iota + 1 // the supervisor killed it
	stopUnexpected                       // it failed or ended by itself
	stopInShutdown                       // likewise, but the supervisor was shutting down
)

// advance makes every change of a run's phase, and reports whether there was one.
// Only the first reason counts. It is called with mu held.
func (r *run) advance(to phase, reason stopReason) bool {
	if to <= r.phase {
		return false
	}
	if r.phase == phaseAlive {
		r.reason = reason
	}
	switch r.phase = to; to {
	case phaseKilled:
		r.s.toKill = append(r.s.toKill, r)
	case phaseCleanup:
		lifecycle.NodeOf(&r.c).Release()
	}
	return true
}

// stopIfUnused kills a Stopping run that has no users left, or lets its Defers run
// if it is dying already.
func (r *run) stopIfUnused() {
	switch {
	case len(r.users) > 0 || r.node.state != Stopping:
	case r.phase < phaseDying:
		r.advance(phaseKilled, stopRequested)
	default:
		r.advance(phaseCleanup, r.reason)
	}
}

// killDependents kills at once every run that uses r's value, at any depth. It skips
// a run that is past phaseAlive, whose users have all been killed already.
func (r *run) killDependents() {
	for todo := []*run{r}; len(todo) > 0; {
		r, todo = todo[len(todo)-1], todo[:len(todo)-1]
		for _, e := range r.users {
			if e.to.advance(phaseKilled, stopRequested) {
				todo = append(todo, e.to)
			}
		}
	}
}

// onFailure returns the catacombs of the runs that use r's value.
func (r *run) onFailure() []*lifecycle.Node {
	r.s.mu.Lock()
	defer r.s.mu.Unlock()
	users := make([]*lifecycle.Node, len(r.users))
	for i, e := range r.users {
		users[i] = lifecycle.NodeOf(&e.to.c)
	}
	return users
}

// mustInvoke starts a supervised catacomb. Given a new site and a context that never
// ends, Invoke cannot fail and runs no callback, so mu may be held.
func (s *supervisor) mustInvoke(c *catacomb.Catacomb, opts lifecycle.Options) {
	opts.Keyed = s.isSet
	if err := lifecycle.Invoke(s.base, c, opts); err != nil {
		panic(err)
	}
}

// growStack has a new goroutine's stack grown while it is shallow and cheap to copy. That
// would otherwise happen as it starts or stops other runs, often with mu held.
//
//go:noinline
func growStack() {
	var frame [2048]byte
	runtime.KeepAlive(&frame)
}

// start is the run's Work.
func (r *run) start(ctx context.Context, in Inputs) error {
	growStack()
	lifecycle.NodeOf(&r.c).ExpectChild(true)
	defer lifecycle.NodeOf(&r.c).ExpectChild(false)
	if r.s.turns.limit > 0 {
		defer r.startReturned()
	}
	value, err := r.def.start(ctx, &r.c, in)
	w, owned := value.(catacomb.Worker)
	owned = owned && !lifecycle.IsNil(w) && w != catacomb.Worker(&r.c) && !in.contains(value)

	if owned && err != nil {
		defer lifecycle.NodeOf(&r.c).Bind(w) //nolint:errcheck // only to stop it: it may be half built
	} else if owned {
		err = lifecycle.NodeOf(&r.c).Bind(w)
	}
	if err != nil {
		r.failStart(ctx, err)
	} else if r.publish(value) {
		lifecycle.Log(ctx, slog.LevelInfo, "running again")
	}
	return nil
}

// failStart fails the run, unless a stop interrupted Start. Then its error is only
// logged, but a Fatal or an After in it still counts.
func (r *run) failStart(ctx context.Context, err error) {
	interrupted := r.s.scope.Stopping()
	r.s.mu.Lock()
	interrupted = interrupted || r.reason == stopRequested
	r.s.mu.Unlock()
	if !interrupted {
		r.c.Fail(err)
		return
	}
	r.c.Kill()

	marked := r.withPath(err)
	if !errs.IsClean(err) {
		if r.filters(err) && !isFatal(err) { // else handleExit filters it
			if marked = r.callFilter(ctx, marked, true); marked != nil {
				marked = &filteredError{marked}
			}
		}
		if isFatal(marked) {
			r.c.Fail(errs.Join(marked, nil)) // joined, since it has its path
			return
		}
	}
	if delay := errs.LongestDelay(marked); delay > 0 {
		r.s.mu.Lock()
		r.exit.retryAfter = delay
		r.s.mu.Unlock()
	}
	level := slog.LevelWarn
	if errs.Is(err, context.Canceled) || errs.Is(err, catacomb.ErrDying) {
		level = slog.LevelInfo
	}
	lifecycle.LogRepeated(ctx, level, "start was interrupted", "error", err)
}

// onDying is called as the run's catacomb starts dying, whoever began it.
func (r *run) onDying() {
	s, n := r.s, r.node
	reason := stopUnexpected
	if s.scope.Stopping() {
		reason = stopInShutdown
	}
	defer r.endDrainsIfSelfKilled()
	s.mu.Lock()
	defer s.unlock()
	r.advance(phaseDying, reason)
	r.exit.lived = time.Since(r.began)
	if r.published {
		r.exit.ran = r.exit.lived - r.startTook
	}
	if !r.uninstalled {
		n.counts.failures.Ran(r.def.backoff, r.exit.ran)
	}
	if r.exit.ran >= maxLogInterval {
		n.logLimiters = nil // no sooner, or a run that flaps would fill the log
	}
	if r.reason != stopRequested {
		r.killDependents()
	}
	if s.beginStop(n) {
		s.invalidateDependents(n)
	}
	r.endTurn()
}

// endDrainsIfSelfKilled treats a run's own Kill as the failure that it will be reported as.
func (r *run) endDrainsIfSelfKilled() {
	if n := lifecycle.NodeOf(&r.c); r.reason == stopUnexpected && n.Interrupted() {
		n.EndDrains()
	}
}

// onDead is called once the run's catacomb is dead.
func (r *run) onDead(err error) {
	growStack()
	s := r.s
	s.mu.Lock()
	r.advance(phaseDead, r.reason)
	for i := range r.uses {
		input := r.uses[i].from
		if input.users.remove(&r.uses[i]); len(input.users) == 0 && input.node.state == Stopping {
			input.node.unblockedAt = time.Now()
			input.stopIfUnused()
		}
	}
	if r.slow != nil && r.slow.timer != nil {
		r.slow.timer.Stop()
	}
	r.uses, r.value = nil, nil
	s.unlock()
	r.handleExit(err)
}

// stopError returns what went wrong in stopping a run that is done.
func (r *run) stopError() error {
	if r.reason == stopRequested {
		return r.result
	}
	return nil
}

// stuck returns a StuckError for the runs that keep r from ending: those among r and its
// transitive users that have no users themselves.
func (r *run) stuck(cause error) error {
	var blockers []lifecycle.Builtin
	r.s.mu.Lock()
	seen := map[*run]bool{r: true}
	for todo := []*run{r}; len(todo) > 0 && len(blockers) < maxTraces; todo = todo[1:] {
		if len(todo[0].users) == 0 {
			blockers = append(blockers, &todo[0].c)
		}
		for _, e := range todo[0].users {
			if !seen[e.to] {
				seen[e.to] = true
				todo = append(todo, e.to)
			}
		}
	}
	r.s.mu.Unlock()

	return &catacomb.StuckError{Workers: lifecycle.FindStuck(blockers...), Cause: cause}
}
