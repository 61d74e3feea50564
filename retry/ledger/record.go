package ledger

import (
	"maps"
	"slices"
	"time"
)

// A record is all that the store holds about one owner. Intents and tombstone
// share it so that one revision orders every Create against Release.
type record struct {
	ledger string // its ID, for deriving tokens

	Version     int          `json:"version"`
	Owner       text         `json:"owner"`
	Generations []generation `json:"generations,omitempty"` // the current one of each name that has been retired
	Retired     []retirement `json:"retired,omitempty"`     // those still being deleted; none once the owner is released
	group
}

// A group is resources that are deleted together: an owner's, or a retired token's.
type group struct {
	Items []item `json:"resources,omitempty"`

	// The rest is the tombstone. Finished comes last, for looksFinished.
	Released   time.Time            `json:"released,omitzero"`
	LastListed time.Time            `json:"sighted,omitzero"`   // when a listed resource last changed the group
	Unlisted   map[string]time.Time `json:"unlisted,omitempty"` // by kind: since when none has been listed
	Finished   time.Time            `json:"finished,omitzero"`
}

// A generation is one use of a name. They count from 0, and each has its own token.
type generation struct {
	Kind   string `json:"kind"`
	Name   text   `json:"name,omitempty"`
	Number int    `json:"generation"`
}

// A retirement is the deletion of one generation, while its owner lives on.
type retirement struct {
	generation
	Token text `json:"token"`
	group
}

// An item is a resource that exists or may exist.
type item struct {
	Kind  string `json:"kind"`
	Name  text   `json:"name,omitempty"`
	Token text   `json:"token"`
	ID    text   `json:"id,omitempty"`

	// Extra marks what Create never returns, but Release must delete:
	// a duplicate, a retired resource, or one that was listed but never recorded.
	Extra bool `json:"extra,omitempty"`

	Pending  []attempt `json:"pending,omitempty"` // creates whose return is not recorded
	Returned time.Time `json:"returned,omitzero"` // the latest end of any other create
}

// An attempt is one call of a create function.
type attempt struct {
	Nonce    string    `json:"nonce"`
	Deadline time.Time `json:"deadline"`
}

func (g *group) released() bool { return !g.Released.IsZero() }
func (g *group) finished() bool { return !g.Finished.IsZero() }

// deleting reports whether rec has an unfinished release or retirement.
func (rec *record) deleting() bool { return rec.released() && !rec.finished() || len(rec.Retired) > 0 }

// allGroups yields the owner's group, and each retirement's.
func (rec *record) allGroups(yield func(*group) bool) {
	more := yield(&rec.group)
	for i := 0; more && i < len(rec.Retired); i++ {
		more = yield(&rec.Retired[i].group)
	}
}

func (rec *record) allItems(yield func(*item) bool) {
	for g := range rec.allGroups {
		for i := range g.Items {
			if !yield(&g.Items[i]) {
				return
			}
		}
	}
}

func (rec *record) clone() *record {
	c := *rec
	c.Generations, c.Retired = slices.Clone(rec.Generations), slices.Clone(rec.Retired)
	for g := range c.allGroups {
		g.Unlisted, g.Items = maps.Clone(g.Unlisted), slices.Clone(g.Items)
		for i := range g.Items {
			g.Items[i].Pending = slices.Clone(g.Items[i].Pending)
		}
	}
	return &c
}

func (rec *record) equal(other *record) bool {
	return rec.group.equal(&other.group) && slices.Equal(rec.Generations, other.Generations) &&
		slices.EqualFunc(rec.Retired, other.Retired, func(a, b retirement) bool { return a.Token == b.Token && a.equal(&b.group) })
}

func (g *group) equal(other *group) bool {
	return g.Released.Equal(other.Released) && g.LastListed.Equal(other.LastListed) && g.Finished.Equal(other.Finished) &&
		maps.EqualFunc(g.Unlisted, other.Unlisted, time.Time.Equal) &&
		slices.EqualFunc(g.Items, other.Items, func(a, b item) bool { return a.equal(&b) })
}

// equal compares two items, either of which may be nil.
func (it *item) equal(other *item) bool {
	if it == nil || other == nil {
		return it == other
	}
	return it.Kind == other.Kind && it.Name == other.Name && it.Token == other.Token && it.ID == other.ID &&
		it.Extra == other.Extra && it.Returned.Equal(other.Returned) &&
		slices.EqualFunc(it.Pending, other.Pending, func(a, b attempt) bool { return a.Nonce == b.Nonce && a.Deadline.Equal(b.Deadline) })
}

func (it *item) resource(owner string) Resource {
	return Resource{Owner: owner, Kind: it.Kind, Name: string(it.Name), Token: string(it.Token), ID: string(it.ID)}
}
