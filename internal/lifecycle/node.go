package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"gopkg.in/tomb.v2"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lockcheck/hook"
)

// A Node owns a worker's goroutines, children and cleanups. Package catacomb
// documents the methods that a Catacomb has too.
type Node struct {
	// These are set before the node is invoked, and do not change after.
	self           Worker          // the worker around it, whose Kill does only what the node's does
	inert          *Inert          // nil unless it waits for an owner to start it
	ctx            context.Context // as given to Invoke
	scope          Scope           // ctx, cancelled when dying begins
	cancel         context.CancelFunc
	cleanupTimeout time.Duration
	onDying        func()
	onSlowStop     func()
	onFailure      func() []*Node
	unlabelled     *atomic.Int32 // see CountUnlabelled
	events         *nodeEvents   // nil with no observer
	root           *Node         // the outermost node of ctx, or itself

	parent    atomic.Pointer[Entry]      // its entry in its owner
	shared    atomic.Pointer[tree]       // only of a root
	locks     atomic.Pointer[hook.Group] // see lockGroup
	waiters   atomic.Int32               // those who will see its error
	errorSeen atomic.Bool                // Wait has returned it
	failing   atomic.Bool                // see EndDrains

	// The tomb holds the two channels and the final error. It needs a goroutine in
	// order to die, so it is not made until there is an error, or a channel is
	// asked for. No user code runs under it: it would never die after a Goexit.
	tomb atomic.Pointer[tomb.Tomb] // set under mu

	// mu guards the rest, and the mutable fields of the entries. It is never
	// held while user code runs, and a parent's is taken after its child's.
	mu           sync.Mutex
	changed      sync.Cond     // it has died, or expects a child no longer
	current      atomic.Uint32 // the phase, which may be read without mu
	outcome      outcome
	keptAlive    bool  // see Options.KeepAlive
	expectsChild bool  // see ExpectChild
	pending      int32 // what must end before the cleanups run: awaited entries, and calls in progress
	jobs         int32 // what keeps it running: Work and the jobs

	entries  entryList
	work     Entry             // Work and the background tasks
	foreign  map[Worker]*Entry // to know a child that is added twice
	deferred []deferred        // the hooks and cleanups that have not started
	drains   map[*drain]struct{}

	firstFailedChild *Entry        // whose error, still to come, is the first cause
	notifyDying      *Entry        // see Bind
	notifyDead       *Entry        // collects its result
	stopWatching     func() bool   // ends the callback on ctx
	cleanDelay       time.Duration // see keepDelay
	slowStopTimer    *time.Timer
	unowned          *[]*Entry // see awaitAdoption
}

// Options are a catacomb.Plan, and what only this module may ask for. The
// callbacks run with no lock of the node held, and must not block or run user code.
type Options struct {
	Name           string
	Work           func(context.Context) error
	Init           []Worker
	CleanupTimeout time.Duration

	Keyed    bool // Name is a key of a set or a queue
	NoEvents bool // the node is only plumbing

	// KeepAlive keeps the node running after Work has returned nil, and delays its
	// cleanups and its death until [Node.Release]. An Invoke that fails releases it.
	KeepAlive bool

	// OnDying is called once, by whichever goroutine starts the dying.
	// It is not called if the node was killed before Invoke.
	OnDying func()

	// OnSlowStop is called whenever the node, or a child that was added to it at any
	// depth, is due to be logged as slow to stop.
	OnSlowStop func()

	// OnFailure is called once the node, or something that it relies on, has failed. It
	// returns the nodes that rely on this one, whose drains end too.
	OnFailure func() []*Node

	// OnDead makes the node supervised: its context's owner, which must be kept
	// alive, shows it and waits for it, but neither kills it nor fails with it.
	// OnDead gets the result of Wait, on a goroutine of its own. It is called even
	// if Invoke fails, unless the node was killed or invoked before. It must emit the
	// node's EventStopped or EventFailed.
	OnDead func(error)
}

const defaultCleanupTimeout = 30 * time.Second

// Invoke is catacomb.Invoke.
func Invoke(ctx context.Context, w Builtin, opts Options) error {
	return w.lifecycleNode().invoke(ctx, w, &opts, nil)
}

// Run is catacomb.Run.
func Run(ctx context.Context, w Builtin, opts Options) error {
	n := w.lifecycleNode()
	n.waiters.Add(1)
	if err := n.invoke(ctx, w, &opts, nil); err != nil {
		return err
	}
	err := n.Wait()
	interruptedBy := n.ctx.Err()
	if n.outcome.reason == killed {
		interruptedBy = errs.ErrDying
	}
	switch {
	case n.outcome.reason == ended || errs.Is(err, interruptedBy):
		return err
	case err != nil:
		return errs.Join(err, []error{interruptedBy})
	case errs.Is(n.outcome.cleanEnd, interruptedBy):
		return n.outcome.cleanEnd
	}
	return interruptedBy
}

// Refuse stops workers that were handed over in a call that fails with err.
// They go to a node of their own, so that they are killed together, and their
// errors, panics and delays are treated as any child's.
func Refuse(ctx context.Context, err error, workers ...Worker) error {
	if len(workers) == 0 {
		return err
	}
	n := new(Node)
	return n.invoke(cmp.Or(ctx, context.Background()), n, &Options{Name: "refused", Init: workers, NoEvents: true}, err)
}

// invoke runs opts. If refusal is set, it only stops the workers of opts.Init,
// and returns refusal with whatever went wrong in that.
func (n *Node) invoke(ctx context.Context, self Worker, opts *Options, refusal error) error {
	if ctx == nil {
		return Refuse(ctx, fmt.Errorf("catacomb %q: the context is nil", opts.Name), opts.Init...)
	}
	if err := n.begin(ctx, self, opts); err != nil {
		return Refuse(ctx, err, opts.Init...)
	}
	if refusal != nil {
		n.Kill()
	} else if n.checkContext() {
		refusal = n.notStarted()
	}

	failed := opts.CleanupTimeout < 0
	if failed {
		n.Fail(fmt.Errorf("Plan.CleanupTimeout is negative: %v", opts.CleanupTimeout))
	}
	for i, w := range opts.Init {
		// An inert worker does not start under an owner that is dying by now,
		// which is no fault of the plan.
		if _, err := n.adopt(w, false); err != nil && err != errs.ErrDying { //nolint:errorlint // a wrapped one is the worker's own
			failed = true
			if refusal == nil {
				err = fmt.Errorf("Plan.Init[%d]: %w", i, err)
			}
			n.Fail(err)
		}
	}
	if refusal == nil && !failed {
		n.startWork(opts.Work)
		return nil
	}

	n.waiters.Add(1)
	defer n.waiters.Add(-1)
	n.Release()
	n.endCall()
	err := n.Wait()
	switch {
	case n.outcome.failed() && refusal == nil:
		return err
	case n.outcome.failed():
		return errors.Join(refusal, err)
	}
	return cmp.Or(refusal, n.notStarted())
}

func (n *Node) notStarted() error {
	return fmt.Errorf("%s: not started: %w", n.scope.path, cmp.Or(n.ctx.Err(), errs.ErrDying))
}

// begin makes n running. The call counts in pending until startWork or endCall.
func (n *Node) begin(ctx context.Context, self Worker, opts *Options) error {
	above := ScopeOf(ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.phase().invoked() {
		return fmt.Errorf("catacomb %q: Plan.Site has been invoked already, as %q", opts.Name, n.scope.path)
	}
	if n.self == nil {
		n.self = self
	}
	n.ctx = ctx
	ctx, n.cancel = context.WithCancel(ctx)
	if o := observersOf(n.ctx); o != nil {
		n.events = &nodeEvents{observers: o, silent: opts.NoEvents || n.phase() == aborted}
	}
	n.scope.init(ctx, n, above, opts.Name, opts.Keyed)
	if hook.Locks != nil {
		n.lockGroup().Path = n.scope.path
	}
	if above != nil {
		n.root, n.unlabelled = above.node.root, above.node.unlabelled
	} else {
		n.root = n
		n.unlabelled, _ = n.ctx.Value(unlabelledKey{}).(*atomic.Int32)
	}
	n.cleanupTimeout = cmp.Or(max(opts.CleanupTimeout, 0), defaultCleanupTimeout)
	if n.phase() == aborted {
		n.enter(dead)
		refusal := fmt.Errorf("%s: not started: it was killed: %w", n.scope.path, errs.ErrDying)
		return errors.Join(append([]error{refusal}, n.outcome.causes...)...)
	}

	n.pending, n.jobs = 1, 1
	n.onDying, n.onSlowStop, n.onFailure = opts.OnDying, opts.OnSlowStop, opts.OnFailure
	if n.keptAlive = opts.KeepAlive; n.keptAlive {
		n.pending++
		n.jobs++
	}
	n.work.owner, n.work.scope, n.changed.L = n, &n.scope, &n.mu
	n.enter(running)
	if above != nil {
		n.joinContextOwner(above, opts.OnDead)
	}
	if n.emitsEvents() {
		n.emitStarted()
	}
	if n.ctx.Done() != nil {
		n.stopWatching = context.AfterFunc(n.ctx, func() { n.checkContext() })
	}
	return nil
}

// startWork ends the call of Invoke, and runs f if there is one.
func (n *Node) startWork(f func(context.Context) error) {
	if f == nil {
		n.endCall()
		return
	}
	if work := f; n.emitsEvents() {
		f = func(ctx context.Context) error {
			n.awaitStarted()
			return work(ctx)
		}
	}
	n.mu.Lock()
	n.ref(&n.work)
	n.pending--
	n.mu.Unlock()
	n.work.launch(f, (*Entry).handleExit)
}

// Kill starts the dying.
func (n *Node) Kill() {
	if !n.checkContext() {
		n.mu.Lock()
		n.stopAndUnlock(killed)
	}
}

// Fail is Kill with an error.
func (n *Node) Fail(err error) {
	if err == nil || n.SelfOrOwnerDying() && errs.IsClean(err) {
		n.Kill()
		return
	}
	fatal := isFatal(err)
	n.mu.Lock()
	if n.phase().dead() {
		n.mu.Unlock()
		n.logLate(err)
		return
	}
	n.outcome.addCause(n.scope.path, err, fatal)
	n.stopAndUnlock(ended)
}

// logLate logs an error that came too late for Wait to return it.
func (n *Node) logLate(err error) {
	LogRepeated(n.context(), slog.LevelError, "error after the worker stopped", "error", err)
}

// context returns n's scope, or a stand-in before Invoke.
func (n *Node) context() context.Context {
	if n.phase().invoked() {
		return &n.scope
	}
	return context.Background()
}

// Wait blocks until n is dead.
func (n *Node) Wait() error {
	p := n.phase()
	if p == inert {
		n.mu.Lock() // Dying is closed a moment before the phase changes
		p = n.phase()
		n.mu.Unlock()
	}
	switch p {
	case inert:
		return errs.ErrNotInvoked
	case aborted:
		return cmp.Or(n.result(), errs.ErrNotInvoked)
	}
	n.waiters.Add(1)
	defer n.waiters.Add(-1)
	if hook.Locks != nil {
		hook.Locks.Await(n.lockGroup())
		defer hook.Locks.Resume()
	}
	err := n.result()
	if err != nil {
		n.errorSeen.Store(true)
	}
	if t := n.root.shared.Load(); t != nil {
		t.log.flush(n.root == n)
	}
	return err
}

// result blocks until n is dead, and returns its error.
func (n *Node) result() error {
	n.mu.Lock()
	for !n.phase().dead() {
		n.changed.Wait()
	}
	t := n.tomb.Load()
	n.mu.Unlock()
	if t != nil {
		return t.Wait()
	}
	return nil
}

// Dying returns a channel that is closed when n starts dying.
func (n *Node) Dying() <-chan struct{} {
	n.checkContext()
	return n.useTomb().Dying()
}

// Dead returns a channel that is closed when n is dead.
func (n *Node) Dead() <-chan struct{} { return n.useTomb().Dead() }

// Scope returns n's context, which may be used once n has been invoked.
func (n *Node) Scope() *Scope { return &n.scope }

// Release ends [Options.KeepAlive], if that has not ended.
func (n *Node) Release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.keptAlive {
		n.keptAlive = false
		n.pending--
		n.advance()
	}
}

// beginCall keeps n's cleanups from starting until endCall, unless n is not running.
func (n *Node) beginCall() error {
	n.checkContext()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.phase() != running {
		return errs.ErrDying
	}
	n.pending++
	return nil
}

// endCall ends a call, such as Invoke or Add, that pending has counted.
func (n *Node) endCall() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pending--
	n.advance()
}
