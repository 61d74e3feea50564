package ledger

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"unicode/utf8"
)

// recordVersion is the format that this release writes. Every release must read
// all earlier formats. Any new field needs a new version, since a replica that
// did not know the field would drop it.
const recordVersion = 1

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

// encode returns rec as the store holds it: nil, if it is empty.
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
	case !rec.released() && (rec.finished() || !rec.LastListed.IsZero() || len(rec.Unlisted) > 0):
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
