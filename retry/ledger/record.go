package ledger

import (
	"maps"
	"slices"
	"time"
)

// A record is all that the store holds about one owner. Intents and tombstone
// share it so that one revision orders every Create against Release.
type record struct {
	Version int    `json:"version"`
	Owner   text   `json:"owner"`
	Items   []item `json:"resources,omitempty"`

	// The rest is the tombstone.
	Released   time.Time            `json:"released,omitzero"`
	LastListed time.Time            `json:"sighted,omitzero"`   // when anything was last listed
	Unlisted   map[string]time.Time `json:"unlisted,omitempty"` // by kind: since when none has been listed
	Finished   time.Time            `json:"finished,omitzero"`
}

// An item is a resource that exists or may exist.
type item struct {
	Kind  string `json:"kind"`
	Name  text   `json:"name,omitempty"`
	Token text   `json:"token"`
	ID    text   `json:"id,omitempty"`

	// Extra marks what Create never returns, but Release must delete:
	// a duplicate, or something that was listed without having been recorded.
	Extra bool `json:"extra,omitempty"`

	Pending  []attempt `json:"pending,omitempty"` // creates whose return is not recorded
	Returned time.Time `json:"returned,omitzero"` // the latest end of any other create
}

// An attempt is one call of a create function.
type attempt struct {
	Nonce    string    `json:"nonce"`
	Deadline time.Time `json:"deadline"`
}

func (rec *record) released() bool { return !rec.Released.IsZero() }
func (rec *record) finished() bool { return !rec.Finished.IsZero() }

func (rec *record) clone() *record {
	c := *rec
	c.Unlisted = maps.Clone(rec.Unlisted)
	c.Items = slices.Clone(rec.Items)
	for i := range c.Items {
		c.Items[i].Pending = slices.Clone(c.Items[i].Pending)
	}
	return &c
}

func (rec *record) equal(other *record) bool {
	return rec.Released.Equal(other.Released) && rec.LastListed.Equal(other.LastListed) && rec.Finished.Equal(other.Finished) &&
		maps.EqualFunc(rec.Unlisted, other.Unlisted, time.Time.Equal) &&
		slices.EqualFunc(rec.Items, other.Items, func(a, b item) bool { return a.equal(&b) })
}

// equal compares two items, either of which may be nil.
func (it *item) equal(other *item) bool {
	if it == nil || other == nil {
		return it == other
	}
	return it.Kind == other.Kind && it.Name == other.Name && it.Token == other.Token && it.ID == other.ID &&
		it.Extra == other.Extra && it.Returned.Equal(other.Returned) &&
		slices.EqualFunc(it.Pending, other.Pending, func(a, b attempt) bool { return a.Nonce == b.Nonce })
}

func (rec *record) resource(it item) Resource {
	return Resource{Owner: string(rec.Owner), Kind: it.Kind, Name: string(it.Name), Token: string(it.Token), ID: string(it.ID)}
}

// now is the time as records hold it: by the wall clock, which is all that
// another process can compare.
func now() time.Time { return time.Now().UTC() }
