package ledger

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
)

type handle = lifecycle.Handle

// A Ledger owns resources that outlive the process. It is a [catacomb.Worker]
// and a [catacomb.Reporter], and is safe for concurrent use.
type Ledger struct {
	handle
	inert lifecycle.Inert
	c     catacomb.Catacomb
	cfg   Config
	kinds []*kindState // in the order of cfg.Kinds

	// These are set when a catacomb takes the ledger.
	ctx                *lifecycle.Scope // ends when it starts dying
	startErr           error
	listSem, deleteSem *semaphore.Weighted // for Config.Concurrency
	changed            chan struct{}       // wakes logProgress

	// Two queues, so that a Create does not wait behind thousands of releases.
	createQueue, releaseQueue *storeQueue

	order       atomic.Uint64 // orders listings and scans, which may share an instant
	index       atomic.Pointer[tokenIndex]
	indexSem    *semaphore.Weighted // held while index is made
	listsDiffer atomic.Bool         // a shared listing has differed from an owner's own

	mu             sync.Mutex // guards the rest
	releases       map[string]*release
	writes, passes *dueQueue
	finished       map[string]finishedRelease
	released       int                  // releases finished since that was last logged
	creates        map[*status]struct{} // in progress
	sweeping       status
	unusable       map[string]string              // by owner: what is wrong with its record
	strays         int                            // in the last inventory
	absent         map[string]time.Time           // by token: since when a live resource has been unlisted
	missing        map[string]Resource            // by token: those that have been for long enough
	logLimiters    map[string]*backoff.LogLimiter // by message
}

// New returns a ledger that does nothing until a catacomb takes it, through
// Plan.Init or Add, which also report a bad cfg. Until then its methods return
// [catacomb.ErrUnregistered].
//
// Once taken, it resumes the releases that its store shows to be unfinished, and
// starts to sweep. Failures of the provider or the store do not stop it.
func New(cfg Config) *Ledger {
	l := &Ledger{
		cfg:         cfg.withDefaults(),
		releases:    map[string]*release{},
		finished:    map[string]finishedRelease{},
		creates:     map[*status]struct{}{},
		unusable:    map[string]string{},
		logLimiters: map[string]*backoff.LogLimiter{},
	}
	for _, k := range l.cfg.Kinds {
		l.kinds = append(l.kinds, newKindState(k, l.cfg.Concurrency))
	}
	l.handle = lifecycle.NewHandle(l, &l.c, &l.inert)
	l.inert.Init("ledger", cfg.ID, l.start)
	return l
}

func (l *Ledger) start(ctx context.Context) (err error) {
	defer func() { l.startErr = err }()
	if err := l.cfg.check(); err != nil {
		return err
	}
	l.indexSem = semaphore.NewWeighted(1)
	l.listSem = semaphore.NewWeighted(int64(l.cfg.Concurrency))
	l.deleteSem = semaphore.NewWeighted(int64(l.cfg.Concurrency))
	l.createQueue, l.releaseQueue = newStoreQueue(), newStoreQueue()
	l.writes, l.passes = newDueQueue(maxStoreCalls), newDueQueue(max(maxStoreCalls, l.cfg.Concurrency))
	l.changed = make(chan struct{}, 1)

	l.ctx = lifecycle.NodeOf(l).Scope()
	if err := lifecycle.Invoke(ctx, l, lifecycle.Options{Name: l.inert.Name()}); err != nil {
		return err
	}
	l.spawn(l.writeLoop)
	l.spawn(l.passLoop)
	l.spawn(l.sweepLoop)
	l.spawn(l.logProgress)
	return nil
}

// Kill stops the ledger, and ends the contexts of the calls in progress. It
// deletes nothing: the next ledger on the same store carries on.
func (l *Ledger) Kill() { l.c.Kill() }

// Wait blocks until the ledger's own goroutines have ended. It returns nil
// unless its config was bad, or the Store panicked on one of them.
func (l *Ledger) Wait() error { return l.inert.Wait(&l.c) }

var (
	errEmptyOwner  = errors.New("the owner is empty")
	errUnknownKind = errors.New("the kind is missing from Config.Kinds")
)

// call runs the body of a method, with a context that also ends with the ledger.
func (l *Ledger) call(ctx context.Context, body func(context.Context) error) error {
	if err := l.inert.Check(); err != nil {
		return err
	}
	if l.startErr != nil {
		return fmt.Errorf("the ledger did not start: %w", l.startErr)
	}
	if l.ctx.Err() != nil {
		return cmp.Or(ctx.Err(), errStopped)
	}
	both, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(l.ctx, cancel)()

	err := body(both)
	if ctx.Err() == nil && l.ctx.Err() != nil && errs.Is(err, context.Canceled) {
		return &stoppedError{err}
	}
	return err
}

var errStopped = fmt.Errorf("the ledger has stopped: %w", catacomb.ErrDying)

// A stoppedError is the error of a call that was interrupted as the ledger stopped.
type stoppedError struct{ err error }

func (e *stoppedError) Error() string   { return fmt.Sprintf("the ledger has stopped: %v", e.err) }
func (e *stoppedError) Unwrap() []error { return []error{catacomb.ErrDying, e.err} }

// spawn runs f in the background, and reports false if it is too late for that. It
// stays out of reports, which would otherwise list every release.
func (l *Ledger) spawn(f func(context.Context)) bool { return l.ctx.Node().Background(f) }

// showCall shows a call of the ledger in the caller's status, if it lasts.
func (l *Ledger) showCall(ctx context.Context) *lifecycle.Wait {
	return lifecycle.BeginCall(ctx, time.Now(), "waiting for ledger", l.cfg.ID)
}

// retryDelay counts err as a failure that will be tried again, and returns the delay
// before that, which is at least floor.
func (l *Ledger) retryDelay(ctx context.Context, t *backoff.Tracker, err error, floor time.Duration) time.Duration {
	delay := t.Fail(backoff.Fields(l.cfg.Backoff), floor)
	lifecycle.Emit(ctx, lifecycle.Event{Kind: lifecycle.EventRetrying, Err: err, Next: delay})
	return delay
}

// notify wakes the reader of a channel that has a buffer of one.
func notify(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
