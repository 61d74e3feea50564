package ledger

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// recordVersion is the format that this release writes. Every release must read
// all earlier formats. Any new field needs a new version, since a replica that
// did not know the field would drop it.
const recordVersion = 1

// A record is all that the store holds about one owner. Intents and tombstone
// share it so that one revision orders every Create against Release.
type record struct {
	Version int    `json:"version"`
	Owner   text   `json:"owner"`
	Items   []item `json:"resources,omitempty"`

	// The rest is the tombstone.
	Released time.Time            `json:"released,omitzero"`
	Sighted  time.Time            `json:"sighted,omitzero"`   // when anything was last listed
	Unlisted map[string]time.Time `json:"unlisted,omitempty"` // by kind: since when nothing has been
	Finished time.Time            `json:"finished,omitzero"`
}

// An item is a resource that exists or may exist.
type item struct {
	Kind  string `json:"kind"`
	Name  text   `json:"name,omitempty"`
	Token text   `json:"token"`
	ID    text   `json:"id,omitempty"`

	// Extra marks what Create will never hand out, but Release must delete:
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
	return rec.Released.Equal(other.Released) && rec.Sighted.Equal(other.Sighted) && rec.Finished.Equal(other.Finished) &&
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

// keyPrefix starts the key of each of a ledger's records, and of no other
// ledger's.
func keyPrefix(ledger string) string { return url.PathEscape(ledger) + "/" }

func recordKey(ledger, owner string) string { return keyPrefix(ledger) + url.PathEscape(owner) }

// keyOwner reverses recordKey. It reports false for a key that no ledger wrote.
func keyOwner(ledger, key string) (string, bool) {
	owner, err := url.PathUnescape(strings.TrimPrefix(key, keyPrefix(ledger)))
	return owner, err == nil && owner != "" && recordKey(ledger, owner) == key
}

// A recordError is a record that this ledger must not act on. Trying again does
// not help.
type recordError struct{ error }

func (e *recordError) Unwrap() error { return e.error }

func isRecordError(err error) bool {
	_, ok := errors.AsType[*recordError](err)
	return ok
}

// decode reads an owner's entry. An absent entry gives an empty record.
func decode(ledger, owner string, e Entry) (*record, error) {
	if e.Rev == 0 {
		return &record{Version: recordVersion, Owner: text(owner)}, nil
	}
	rec := new(record)
	err := rec.parse(e.Value)
	if err == nil {
		err = rec.validate(ledger, owner)
	}
	if err == nil {
		return rec, nil
	}
	// A newer format may have changed anything but the version.
	var head struct{ Version int }
	if json.Unmarshal(e.Value, &head) == nil && head.Version > recordVersion {
		return nil, &recordError{fmt.Errorf("the record at key %q has format version %d, newer than this program's %d: upgrade it", e.Key, head.Version, recordVersion)}
	}
	return nil, &recordError{fmt.Errorf("the record at key %q is corrupt: %w", e.Key, err)}
}

// encode returns rec as the store holds it: nil, if there is nothing to hold.
func (rec *record) encode() []byte {
	if len(rec.Items) == 0 && !rec.released() {
		return nil
	}
	value, err := json.Marshal(rec)
	if err != nil {
		panic(err) // only a time after the year 9999 fails, and a Duration cannot reach one
	}
	return value
}

func (rec *record) parse(value []byte) error {
	dec := json.NewDecoder(bytes.NewReader(value))
	dec.DisallowUnknownFields()
	if err := dec.Decode(rec); err != nil {
		return err
	}
	if len(bytes.TrimSpace(value[dec.InputOffset():])) > 0 {
		return errors.New("data follows its end")
	}
	return nil
}

func (rec *record) validate(ledger, owner string) error {
	switch {
	case rec.Version != recordVersion:
		return fmt.Errorf("its format version is %d", rec.Version)
	case string(rec.Owner) != owner:
		return fmt.Errorf("it names the owner %q", rec.Owner)
	case !rec.released() && (rec.finished() || !rec.Sighted.IsZero() || len(rec.Unlisted) > 0):
		return errors.New("it has the progress of a release, but no release")
	}
	for _, it := range rec.Items {
		if !it.Extra && string(it.Token) != token(ledger, owner, it.Kind, string(it.Name)) {
			return fmt.Errorf("%s %q has the wrong token", it.Kind, it.Name)
		}
		for _, a := range it.Pending {
			if a.Deadline.IsZero() {
				return fmt.Errorf("an attempt at %s %q has no deadline", it.Kind, it.Name)
			}
		}
	}
	return nil
}

// checkKinds fails if rec has a resource that kinds cannot list and delete.
func (rec *record) checkKinds(kinds []Kind) error {
	for _, it := range rec.Items {
		if _, ok := findKind(kinds, it.Kind); !ok {
			return &recordError{fmt.Errorf("the record has a resource of kind %q, which is missing from Config.Kinds", it.Kind)}
		}
	}
	return nil
}

// A text is a string that survives JSON, which would replace bytes that are not
// UTF-8. An ID may be a file's path, and must reach Delete exactly.
type text string

const base64Prefix = "base64:"

func (t text) MarshalText() ([]byte, error) {
	if utf8.ValidString(string(t)) && !strings.HasPrefix(string(t), base64Prefix) {
		return []byte(t), nil
	}
	return base64.StdEncoding.AppendEncode([]byte(base64Prefix), []byte(t)), nil
}

func (t *text) UnmarshalText(data []byte) (err error) {
	if encoded, ok := bytes.CutPrefix(data, []byte(base64Prefix)); ok {
		data, err = base64.StdEncoding.AppendDecode(nil, encoded)
	}
	*t = text(data)
	return err
}
