package dependency

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
)

// slowStart is how long a Start, or the wait for an input to be installed, may
// take before it is logged.
const slowStart = 10 * time.Second

// A run is one life of a manifold or of a set's member: a catacomb, from the call
// of Start until the error it died with has been judged.
type run struct {
	c      catacomb.Catacomb
	inv    core.Invocation
	s      *supervisor
	node   *node
	recipe *recipe
	began  time.Time

	// The rest is guarded by s.mu.
	value   any
	readyAt time.Time    // when Start returned the value
	uses    []edge[*run] // from the runs of its inputs
	users   edges[*run]  // to the runs that got its value and are not dead

	asked    bool // the supervisor killed it before it began dying
	dying    bool
	rushed   bool // its users have been killed without waiting their turn
	released bool // its cleanups may run
	final    bool // it began dying during the supervisor's shutdown
	disowned bool // its node was uninstalled, so the node's record is not its own
	ending   ending
	slow     *time.Timer // calls judgeEarly; nil once it is dead
	early    *earlyCause

	done   signal // fired as it leaves its node
	result error  // set before done is fired
}

// launch begins a run of n. It is called with mu held.
func (s *supervisor) launch(n *node) {
	r := &run{s: s, node: n, recipe: n.recipe}
	in := Inputs{needs: n.recipe.needs, values: make([]inputValue, len(n.inputs))}
	r.uses = make([]edge[*run], 0, len(n.inputs))
	for i, e := range n.inputs {
		if e.from.state == Running {
			used := e.from.run
			in.values[i] = inputValue{used.value, true}
			r.uses = append(r.uses, edge[*run]{from: used, to: r})
			used.users.add(&r.uses[len(r.uses)-1])
		}
	}
	n.run = r
	n.starts++
	s.runs++
	s.enter(n, Starting)
	r.began = n.since

	r.inv = core.Invocation{Context: s.base, Hold: true, OnDying: r.onDying, OnDead: r.onDead}
	s.mustInvoke(&r.inv, n.name, &r.c, func(ctx context.Context) error { return r.start(ctx, in) })
}

// mustInvoke starts a supervised catacomb. With a new site, and a context that
// never ends, Invoke has no way to fail and calls nothing back.
func (s *supervisor) mustInvoke(inv *core.Invocation, name string, c *catacomb.Catacomb, work func(context.Context) error) {
	if err := catacomb.Invoke(inv, catacomb.Plan{Name: name, Site: c, Work: work}); err != nil {
		panic(err)
	}
}

// start is the run's Work.
func (r *run) start(ctx context.Context, in Inputs) error {
	value, err := r.callStart(ctx, in)
	w, owned := value.(catacomb.Worker)
	owned = owned && !core.IsNil(w) && w != catacomb.Worker(&r.c) && !in.holds(value)

	if err != nil {
		r.failStart(ctx, err)
		if owned {
			_ = r.inv.Scope.Bind(w) // only to stop it: it may be half made
		}
		return nil
	}
	if owned {
		if err := r.inv.Scope.Bind(w); err != nil {
			r.failStart(ctx, err)
			return nil
		}
	}
	if r.publish(value) {
		core.Log(ctx, slog.LevelInfo, "running again")
	}
	return nil
}

func (r *run) callStart(ctx context.Context, in Inputs) (any, error) {
	slow := time.AfterFunc(slowStart, func() {
		core.Log(ctx, slog.LevelInfo, "still starting", "for", slowStart, "status", r.inv.Scope.Status())
	})
	defer slow.Stop()
	return r.recipe.start(ctx, &r.c, in)
}

// failStart fails the run, unless Start was only giving way to a stop.
func (r *run) failStart(ctx context.Context, err error) {
	interrupted := core.Stopping(r.s.scope)
	r.s.mu.Lock()
	interrupted = interrupted || r.asked
	r.s.mu.Unlock()
	if !interrupted {
		r.c.Fail(err)
		return
	}
	r.c.Kill()
	level := slog.LevelWarn
	if errors.Is(err, context.Canceled) || errors.Is(err, catacomb.ErrDying) {
		level = slog.LevelInfo
	}
	core.Log(ctx, level, "start was interrupted", "error", err)
}

// publish hands the value out, if the run is still wanted. It reports whether
// that is a recovery worth logging.
func (r *run) publish(value any) (recovered bool) {
	s, n := r.s, r.node
	s.mu.Lock()
	defer s.unlock()
	if n.state != Starting {
		return false
	}
	s.enter(n, Running)
	r.value, r.readyAt = value, n.since
	s.disturbDependents(n)
	recovered, n.troubled = n.troubled, false
	return recovered
}

// proceed takes a retired run as far as its users allow: it is killed, and then
// its cleanups may run, once they are all dead. It is called with mu held.
func (r *run) proceed() {
	switch {
	case len(r.users) > 0 || r.node.state != Stopping:
	case !r.dying:
		r.kill()
	case !r.released:
		r.released = true
		r.inv.Scope.Release()
	}
}

func (r *run) kill() {
	if !r.asked && !r.dying {
		r.asked = true
		r.s.toKill = append(r.s.toKill, r)
	}
}

// onDying is called as the run's catacomb starts dying, whoever began it.
func (r *run) onDying() {
	s, n := r.s, r.node
	final := core.Stopping(s.scope)
	s.mu.Lock()
	defer s.unlock()
	now := time.Now()
	r.dying, r.final, r.ending.lived = true, final, now.Sub(r.began)
	if !r.readyAt.IsZero() {
		r.ending.ran = now.Sub(r.readyAt)
	}
	if r.recipe.steady(r.ending.ran) && !r.disowned {
		n.tally.failures = 0
	}
	if r.ending.ran >= maxReminder {
		n.pacers = nil // no sooner, or a run that flaps would fill the log
	}
	if !r.asked {
		r.rush()
	}
	if !r.asked && !final {
		r.slow = time.AfterFunc(slowEnd, r.judgeEarly)
	}
	if s.retire(n) {
		s.disturbDependents(n)
	}
}

// rush kills every run that rests on r, whose value has gone bad under them.
func (r *run) rush() {
	for todo := []*run{r}; len(todo) > 0; {
		r, todo = todo[len(todo)-1], todo[:len(todo)-1]
		if !r.rushed {
			r.rushed = true
			for _, e := range r.users {
				e.to.kill()
				todo = append(todo, e.to)
			}
		}
	}
}

// onDead is called once the run's catacomb is dead.
func (r *run) onDead(err error) {
	s := r.s
	s.mu.Lock()
	for i := range r.uses {
		e := &r.uses[i]
		e.from.users.remove(e)
		e.from.proceed()
	}
	if r.slow != nil {
		r.slow.Stop()
	}
	r.uses, r.value, r.slow = nil, nil, nil
	s.unlock()
	r.judge(err)
}

// stopError returns what went wrong in stopping a run that is done.
func (r *run) stopError() error {
	if r.asked {
		return r.result
	}
	return nil
}

// stuck says who is keeping r from ending: the runs that rest on it and are
// not themselves waiting for a user.
func (r *run) stuck(cause error) error {
	var culprits []*run
	r.s.mu.Lock()
	seen := map[*run]bool{r: true}
	for todo := []*run{r}; len(todo) > 0 && len(culprits) < maxTraces; todo = todo[1:] {
		if len(todo[0].users) == 0 {
			culprits = append(culprits, todo[0])
		}
		for _, e := range todo[0].users {
			if !seen[e.to] {
				seen[e.to] = true
				todo = append(todo, e.to)
			}
		}
	}
	r.s.mu.Unlock()

	all := &catacomb.StuckError{Cause: cause}
	for _, culprit := range culprits {
		if one := new(catacomb.StuckError); errors.As(core.Blocked(&culprit.c), &one) {
			all.Workers = append(all.Workers, one.Workers...)
		}
	}
	return all
}
