package ledgertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/retry/ledger"
)

// The kinds that a [Provider] has, in creation order. A resource is in use
// while its owner has one of the next kind.
const (
	Subnet = "subnet"
	NIC    = "nic"
	VM     = "vm"
)

var kindNames = []string{Subnet, NIC, VM}

// ErrQuota is the error of a create that [Faults.Quota] refuses. It comes marked
// with [ledger.NotCreated].
var ErrQuota = errors.New("quota exceeded")

var errUnavailable = errors.New("service unavailable")

// Faults says how a [Provider] misbehaves. Each float64 is a probability per
// call, from 0 to 1. The zero value is a provider that is instant and reliable.
type Faults struct {
	// Latency is the longest that a call takes, unless it hangs. Most calls
	// are much quicker. A List describes the moment at which it started.
	Latency time.Duration

	// Lag is the longest from a call's end until it has taken effect and every
	// List shows that. Meanwhile Lists disagree. A Settle of at least Lag is
	// therefore long enough, except for Ghost.
	Lag time.Duration

	Hang       float64 // a call blocks until its context ends; a create may still take effect
	Fail       float64 // a call fails and has no effect
	LateCreate float64 // a create times out, and takes effect afterwards
	Quota      float64 // a create is refused with ErrQuota

	FalseNotFound float64 // a Delete says "not found" about something that exists
	LostDelete    float64 // a Delete returns nil and does nothing

	// Ghost is the chance that a new resource is hidden from List and Delete
	// for GhostFor, although it exists and keeps others in use.
	Ghost    float64
	GhostFor time.Duration
}

// Calls counts what a [Provider] has been asked to do.
type Calls struct {
	Create, List, Delete int
}

// A Provider is a simulated cloud that holds the resources of one ledger. It
// starts no goroutines, and is meant to run on the clock of testing/synctest.
// Only the create of a [Subnet] is idempotent. The zero value is like
// NewProvider(0).
type Provider struct {
	mu      sync.Mutex
	source  rand.PCG
	faults  Faults
	calls   Calls
	lastID  int
	objects map[string][]*object // by owner
}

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
	return p.collect(owner, func(o *object) bool { return o.notDeleted(now) })
}

// Calls returns the counts so far.
func (p *Provider) Calls() Calls {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls
}

// Create makes r, tagged with its owner and token. Pass it to
// [ledger.Ledger.Create], or call it directly to plant a stray.
func (p *Provider) Create(ctx context.Context, r ledger.Resource) (id string, err error) {
	if !slices.Contains(kindNames, r.Kind) {
		return "", ledger.NotCreated(fmt.Errorf("ledgertest: the provider has no kind %q", r.Kind))
	}
	if err := ctx.Err(); err != nil {
		return "", err
	}
	f, roundTrip := p.start(&p.calls.Create)
	err = roundTrip(ctx)

	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err != nil:
		if ctx.Err() != nil && p.chance(0.5) { // the request had been sent
			p.add(r, f, true)
		}
		return "", err
	case p.chance(f.Quota):
		return "", ledger.NotCreated(ErrQuota)
	case p.chance(f.LateCreate):
		p.add(r, f, true)
		return "", errors.New("gateway timeout")
	}
	return p.add(r, f, false), nil
}

func (p *Provider) add(r ledger.Resource, f Faults, late bool) string {
	now := time.Now()
	created, listed := p.lag(now, f)
	if !late {
		created = now
	}
	if r.Kind == Subnet {
		for _, o := range p.objects[r.Owner] {
			if o.Kind == Subnet && o.Token == r.Token && o.deleted.IsZero() {
				if created.Before(o.created) {
					o.created = created
				}
				return o.ID
			}
		}
	}
	p.lastID++
	r.ID = fmt.Sprintf("%s-%d", r.Kind, p.lastID)
	o := &object{Resource: r, created: created, listed: listed}
	if p.chance(f.Ghost) {
		o.hiddenUntil = now.Add(f.GhostFor)
	}
	if p.objects == nil {
		p.objects = make(map[string][]*object)
	}
	p.objects[r.Owner] = append(p.objects[r.Owner], o)
	return r.ID
}

func (p *Provider) list(ctx context.Context, kind, owner string) ([]ledger.Resource, error) {
	_, roundTrip := p.start(&p.calls.List)

	p.mu.Lock()
	now := time.Now()
	found := p.collect(owner, func(o *object) bool {
		switch {
		case o.Kind != kind, now.Before(o.created), now.Before(o.hiddenUntil):
			return false
		case !o.notDeleted(now):
			return now.Before(o.unlisted) && p.chance(0.5)
		}
		return !now.Before(o.listed) || p.chance(0.25)
	})
	p.mu.Unlock()

	if err := roundTrip(ctx); err != nil {
		return nil, err
	}
	for i, r := range found { // a provider knows only its ID and the tags
		found[i] = ledger.Resource{Owner: r.Owner, Token: r.Token, ID: r.ID}
	}
	return found, nil
}

// delete matches by token, and by ID as well if r has one.
func (p *Provider) delete(ctx context.Context, r ledger.Resource) error {
	f, roundTrip := p.start(&p.calls.Delete)
	if err := roundTrip(ctx); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	objects := p.objects[r.Owner]
	i := slices.IndexFunc(objects, func(o *object) bool {
		return o.Kind == r.Kind && o.Token == r.Token && (r.ID == "" || r.ID == o.ID) && o.exists(now) && !now.Before(o.hiddenUntil)
	})
	if i < 0 || p.chance(f.FalseNotFound) {
		return fmt.Errorf("%s %q: %w", r.Kind, cmp.Or(r.ID, r.Token), ledger.ErrNotFound)
	}
	for _, user := range objects {
		if user.exists(now) && slices.Index(kindNames, user.Kind) == slices.Index(kindNames, r.Kind)+1 {
			return fmt.Errorf("%w by %s", ledger.ErrInUse, user.ID)
		}
	}
	if o := objects[i]; o.deleted.IsZero() && !p.chance(f.LostDelete) {
		o.deleted, o.unlisted = p.lag(now, f)
	}
	return nil
}

// start counts a call and draws its outcome. The function that it returns waits for
// the call's latency, and returns its error.
func (p *Provider) start(count *int) (Faults, func(context.Context) error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	*count++
	f := p.faults
	hang, fail := p.chance(f.Hang), p.chance(f.Fail)
	u := p.rand().Float64()
	latency := time.Duration(float64(f.Latency) * u * u * u)
	return f, func(ctx context.Context) error {
		if hang {
			<-ctx.Done()
		}
		pause.Sleep(latency, ctx.Done())
		if ctx.Err() == nil && fail {
			return errUnavailable
		}
		return ctx.Err()
	}
}

// lag draws when a call that ends now takes effect, and when every List shows
// it. Half of the time that is as late as is allowed, which best exposes bugs.
func (p *Provider) lag(now time.Time, f Faults) (effect, listed time.Time) {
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

// collect returns the objects of an owner, or of all, that keep accepts. The
// order is fixed, as keep may draw random numbers.
func (p *Provider) collect(owner string, keep func(*object) bool) []ledger.Resource {
	owners := []string{owner}
	if owner == "" {
		owners = slices.Sorted(maps.Keys(p.objects))
	}
	var found []ledger.Resource
	for _, owner := range owners {
		for _, o := range p.objects[owner] {
			if keep(o) {
				found = append(found, o.Resource)
			}
		}
	}
	return found
}
