package ledgertest

import (
	"context"
	"iter"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/quirks"
)

// The kinds that a [Provider] has, in creation order. A resource is in use
// while its owner has one of the next kind.
const (
	Subnet = "subnet"
	NIC    = "nic"
	VM     = "vm"
)

var kindNames = []string{Subnet, NIC, VM}

// Calls counts what a [Provider] has been asked to do.
type Calls struct {
	Create, List, Delete int
}

// A Provider is a simulated cloud that holds the resources of one ledger. It
// starts no goroutines, and is meant to run on the clock of testing/synctest.
// Only the create of a [Subnet] is idempotent. The zero value is like
// NewProvider(0).
type Provider struct {
	quirksHandle //nolint:unused // package quirks reaches it, through an interface

	mu      sync.Mutex
	source  rand.PCG
	faults  Faults
	calls   Calls
	lastID  int
	objects map[string][]*object // by owner
	owners  []string             // its keys
}

type quirksHandle = quirks.Handle //nolint:unused // as for the field

// An object is a resource and its whole timeline.
type object struct {
	ledger.Resource
	created, listed   time.Time // it exists from created; every List has it from listed
	deleted, unlisted time.Time // likewise for its deletion; zero until then
	hiddenUntil       time.Time // see Faults.Ghost
}

// notDeleted reports whether o exists or is going to.
func (o *object) notDeleted(t time.Time) bool { return o.deleted.IsZero() || t.Before(o.deleted) }

func (o *object) exists(t time.Time) bool { return !t.Before(o.created) && o.notDeleted(t) }

// NewProvider returns an empty provider, without faults. The seed fixes its
// random sequence.
func NewProvider(seed uint64) *Provider {
	return &Provider{source: *rand.NewPCG(seed, 0)}
}

func (p *Provider) rand() *rand.Rand { return rand.New(&p.source) }

// SetFaults sets the faults of calls that start from now on.
func (p *Provider) SetFaults(f Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = f
}

// Kinds returns the provider's kinds, for [ledger.Config].
func (p *Provider) Kinds(settle, timeout time.Duration) []ledger.Kind {
	var kinds []ledger.Kind
	for _, name := range kindNames {
		kinds = append(kinds, ledger.Kind{
			Name:       name,
			List:       func(ctx context.Context, owner string) ([]ledger.Resource, error) { return p.list(ctx, name, owner) },
			Delete:     p.delete,
			Settle:     settle,
			Timeout:    timeout,
			Idempotent: name == Subnet,
		})
	}
	return kinds
}

// Resources returns the actual resources of an owner, or of all if owner is empty:
// what exists, ghosts included, and what a late create is still going to make.
func (p *Provider) Resources(owner string) []ledger.Resource {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	return p.collect(owner, behavior{}, func(o *object) bool { return o.notDeleted(now) })
}

// Calls returns the counts so far.
func (p *Provider) Calls() Calls {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls
}

// Reclaim makes a resource vanish at once, as when someone terminates it by hand. It
// reports whether there was one with that ID.
func (p *Provider) Reclaim(id string) (found bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	for o := range p.tagged("", behavior{}) {
		if o.ID == id && o.notDeleted(now) {
			o.deleted, o.unlisted, found = now, now, true
		}
	}
	return found
}

// start counts a call and draws its outcome. The function that it returns waits for
// the call's latency, and returns its error.
func (p *Provider) start(count *int) (behavior, func(context.Context) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*count++
	f := behavior{p.faults, quirks.Of(p)}
	hang, fail, throttled := p.chance(f.Hang), p.chance(f.Fail), p.chance(f.Throttle)
	u := p.rand().Float64()
	latency := time.Duration(float64(f.Latency) * u * u * u)
	return f, func(ctx context.Context) error {
		if hang {
			<-ctx.Done()
		}
		pause.Sleep(latency, ctx.Done())
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case throttled:
			return retry.After(f.RetryAfter, ErrThrottled)
		case fail:
			return errUnavailable
		}
		return nil
	}
}

// lag draws when a call that ends now takes effect, and when every List shows
// it. Half of the time that is as late as is allowed, which best exposes bugs.
func (p *Provider) lag(now time.Time, f behavior) (effect, listed time.Time) {
	if f.Lag <= 0 {
		return now, now
	}
	lag := f.Lag
	if p.chance(0.5) {
		lag = time.Duration(p.rand().Int64N(int64(lag)))
	}
	return now.Add(time.Duration(p.rand().Int64N(int64(lag) + 1))), now.Add(lag)
}

func (p *Provider) chance(of float64) bool { return of > 0 && p.rand().Float64() < of }

// tagged returns the objects that have an owner's label, or all if owner is empty. The
// order is fixed, as callers draw random numbers for them.
func (p *Provider) tagged(owner string, f behavior) iter.Seq[*object] {
	if owner != "" && !f.ShortLabels {
		return slices.Values(p.objects[owner])
	}
	if !slices.IsSorted(p.owners) {
		slices.Sort(p.owners)
	}
	return func(yield func(*object) bool) {
		for _, other := range p.owners {
			if owner != "" && f.Label(other) != f.Label(owner) {
				continue
			}
			for _, o := range p.objects[other] {
				if !yield(o) {
					return
				}
			}
		}
	}
}

func (p *Provider) collect(owner string, f behavior, keep func(*object) bool) (found []ledger.Resource) {
	for o := range p.tagged(owner, f) {
		if keep(o) {
			found = append(found, o.Resource)
		}
	}
	return found
}
