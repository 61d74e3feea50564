package ledger

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/pause"
)

// A throttle limits the calls of one function of one kind. A call that is refused with
// retry.After(d) goes on counting for d. So a provider that refuses everything gets
// limit calls in each d, and one that refuses a single owner delays no other.
type throttle struct {
	what  string // as in "lists of vm"
	limit int

	// onlyWhenRefused lifts the limit while the provider is not refusing, and never
	// blocks. It is for creates, which run on their callers' goroutines.
	onlyWhenRefused bool

	mu       sync.Mutex // guards the rest
	running  int
	refused  []time.Time  // when each refused call stops counting, in order
	refusing bool         // no call has been accepted since the refusals ran out
	left     pause.Signal // when a call ends
}

// A throttledError stands for a call that was not made.
type throttledError struct {
	what  string
	after time.Duration // when one may be
}

func (e *throttledError) Error() string { return "the provider is throttling " + e.what }

// probeInterval is how soon to ask again when running calls may end a throttle early.
const probeInterval = time.Second

// enter admits a call, after which leave or withdraw must be called. It waits for calls
// that are running, but returns a *throttledError sooner than wait for a refusal's delay.
func (t *throttle) enter(ctx context.Context) error {
	for {
		left, after := t.tryEnter(time.Now())
		switch {
		case after == 0:
			return nil
		case left == nil:
			return &throttledError{t.what, after}
		}
		select {
		case <-left:
		case <-pause.After(after):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// tryEnter returns 0 if it admitted a call. Otherwise it says when to try again, and
// gives a channel if a running call is worth waiting for.
func (t *throttle) tryEnter(at time.Time) (left <-chan struct{}, after time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.forget(at)
	if t.running+len(t.refused) < t.limit || t.onlyWhenRefused && !t.refusing {
		t.running++
		return nil, 0
	}
	if len(t.refused) >= t.limit {
		return nil, t.refused[len(t.refused)-t.limit].Sub(at)
	}
	if t.onlyWhenRefused {
		return nil, probeInterval
	}
	return t.left.Next(), probeInterval
}

func (t *throttle) forget(at time.Time) {
	for len(t.refused) > 0 && !t.refused[0].After(at) {
		t.refused = t.refused[1:]
	}
}

// leave ends a call that returned err.
func (t *throttle) leave(err error) {
	delay := errs.LongestDelay(err)
	if errs.Is(err, ErrInUse) || errs.Is(err, ErrPending) { // about one resource, not the provider
		delay = 0
	}
	at := time.Now()
	t.mu.Lock()
	t.forget(at)
	if delay > 0 {
		i, _ := slices.BinarySearchFunc(t.refused, at.Add(delay), time.Time.Compare)
		t.refused = slices.Insert(t.refused, i, at.Add(delay))
	}
	t.refusing = len(t.refused) > 0
	t.mu.Unlock()
	t.withdraw()
}

// withdraw ends a call that was admitted but not made.
func (t *throttle) withdraw() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running--
	t.left.Fire()
}

// withDelay marks a *throttledError with its delay, for a caller that does not wait.
func withDelay(err error) error {
	if t, ok := errs.As[*throttledError](err); ok {
		return errs.MarkAfter(t.after, err)
	}
	return err
}
