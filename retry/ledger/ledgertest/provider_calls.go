package ledgertest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sexton/sexton/retry/ledger"
)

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
	earlier := p.remembered(r, f)
	add := func(late bool) string {
		if earlier != nil {
			return earlier.ID
		}
		return p.add(r, f, late)
	}
	switch {
	case errors.Is(err, ErrThrottled):
		return "", ledger.NotCreated(err)
	case err != nil:
		if ctx.Err() != nil && p.chance(0.5) { // the request had been sent
			add(true)
		}
		return "", err
	case p.chance(f.RetriedCreate):
		add(true)
		return "", errors.Join(errors.New("gateway timeout"), ledger.NotCreated(ErrQuota))
	case p.chance(f.Quota):
		return "", ledger.NotCreated(ErrQuota)
	case p.chance(f.LateCreate):
		add(true)
		return "", errors.New("gateway timeout")
	}
	return add(false), nil
}

// remembered returns the object whose create a repeat of r's would be taken for.
func (p *Provider) remembered(r ledger.Resource, f behavior) *object {
	for _, o := range p.objects[r.Owner] {
		if f.TokenLife > 0 && o.Kind == r.Kind && o.Token == r.Token && o.notDeleted(time.Now().Add(-f.TokenLife)) {
			return o
		}
	}
	return nil
}

func (p *Provider) add(r ledger.Resource, f behavior, late bool) string {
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
	if p.objects[r.Owner] == nil {
		p.owners = append(p.owners, r.Owner)
	}
	p.objects[r.Owner] = append(p.objects[r.Owner], o)
	return r.ID
}

func (p *Provider) list(ctx context.Context, kind, owner string) ([]ledger.Resource, error) {
	f, roundTrip := p.start(&p.calls.List)
	p.maybePanic(f)

	p.mu.Lock()
	now := time.Now()
	noTags := p.chance(f.NoTags)
	found := p.collect(owner, f, func(o *object) bool {
		switch {
		case o.Kind != kind, now.Before(o.created), now.Before(o.hiddenUntil):
			return false
		case !o.notDeleted(now.Add(-f.Linger)):
			return now.Before(o.unlisted) && p.chance(0.5)
		}
		return !now.Before(o.listed) || p.chance(0.25)
	})
	p.mu.Unlock()

	if err := roundTrip(ctx); err != nil {
		return nil, err
	}
	if f.PageSize > 0 {
		found = found[:min(len(found), f.PageSize)]
	}
	for i, r := range found { // a provider knows only its ID and the tags
		if found[i] = (ledger.Resource{ID: r.ID}); !noTags {
			found[i].Owner, found[i].Token = f.Label(r.Owner), r.Token
		}
	}
	return found, nil
}

func (p *Provider) maybePanic(f behavior) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.chance(f.Panic) {
		panic("ledgertest: a field of the provider's answer is nil")
	}
}

// delete matches by token, and by ID as well if r has one.
func (p *Provider) delete(ctx context.Context, r ledger.Resource) error {
	f, roundTrip := p.start(&p.calls.Delete)
	p.maybePanic(f)
	if err := roundTrip(ctx); err != nil {
		return err
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	objects := slices.Collect(p.tagged(r.Owner, f))
	i := slices.IndexFunc(objects, func(o *object) bool {
		return o.Kind == r.Kind && o.Token == r.Token && (r.ID == "" || r.ID == o.ID) && o.exists(now) && !now.Before(o.hiddenUntil)
	})
	if i < 0 || p.chance(f.FalseNotFound) {
		return fmt.Errorf("%s %q: %w", r.Kind, cmp.Or(r.ID, r.Token), ledger.ErrNotFound)
	}
	for _, user := range p.objects[objects[i].Owner] {
		if user.exists(now) && slices.Index(kindNames, user.Kind) == slices.Index(kindNames, r.Kind)+1 {
			return fmt.Errorf("%w by %s", ledger.ErrInUse, user.ID)
		}
	}
	if o := objects[i]; o.deleted.IsZero() && !p.chance(f.LostDelete) {
		o.deleted, o.unlisted = p.lag(now.Add(f.DeleteTakes), f)
	}
	return nil
}
