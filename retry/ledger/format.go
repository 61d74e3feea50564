package ledger

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sexton/sexton/internal/errs"
)

// The formats of a record. Each is written in the oldest that can hold it, and every
// release must read all earlier ones. Any new field needs a new version, since a
// replica that did not know the field would drop it.
const (
	firstVersion  = 1
	retireVersion = 2 // adds generations and retired
	newestVersion = retireVersion
)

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
	_, ok := errs.As[*recordError](err)
	return ok
}

// decode reads an owner's entry. An absent entry gives an empty record.
func decode(ledger, owner string, e Entry) (*record, error) {
	if e.Rev == 0 {
		return &record{ledger: ledger, Owner: text(owner)}, nil
	}
	rec := &record{ledger: ledger}
	err := rec.parse(e.Value)
	if err == nil {
		err = rec.validate(owner)
	}
	if err == nil {
		return rec, nil
	}
	// A newer format may have changed anything but the version.
	var head struct{ Version int }
	if json.Unmarshal(e.Value, &head) == nil && head.Version > newestVersion {
		return nil, &recordError{fmt.Errorf("the record at key %q has format version %d, newer than this program's %d: upgrade it", e.Key, head.Version, newestVersion)}
	}
	return nil, &recordError{fmt.Errorf("the record at key %q is corrupt: %w", e.Key, err)}
}

func (rec *record) neededVersion() int {
	if len(rec.Generations) > 0 {
		return retireVersion
	}
	return firstVersion
}

// encode returns rec as the store holds it: nil, if it is empty.
func (rec *record) encode() []byte {
	if len(rec.Items) == 0 && len(rec.Generations) == 0 && !rec.released() {
		return nil
	}
	rec.Version = rec.neededVersion()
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

func (rec *record) validate(owner string) error {
	switch {
	case rec.Version != rec.neededVersion():
		return fmt.Errorf("its format version is %d", rec.Version)
	case string(rec.Owner) != owner:
		return fmt.Errorf("it names the owner %q", rec.Owner)
	case !rec.released() && (rec.finished() || !rec.LastListed.IsZero() || len(rec.Unlisted) > 0):
		return errors.New("it has the progress of a release, but no release")
	}
	for _, g := range rec.Generations {
		if g.Number < 1 || g.Number != rec.generation(g.Kind, string(g.Name)) {
			return fmt.Errorf("%s %q has a wrong generation", g.Kind, g.Name)
		}
	}
	for _, it := range rec.Items {
		if !it.Extra && string(it.Token) != rec.current(it.Kind, string(it.Name)).Token {
			return fmt.Errorf("%s %q has the wrong token", it.Kind, it.Name)
		}
	}
	for _, old := range rec.Retired {
		if err := rec.validateRetirement(old); err != nil {
			return err
		}
	}
	for it := range rec.allItems {
		if slices.ContainsFunc(it.Pending, func(a attempt) bool { return a.Deadline.IsZero() }) {
			return fmt.Errorf("an attempt at %s %q has no deadline", it.Kind, it.Name)
		}
	}
	return nil
}

// validateRetirement makes sure that old can lead to no delete of a current token.
func (rec *record) validateRetirement(old retirement) error {
	foreign := func(it item) bool { return it.Kind != old.Kind || it.Token != old.Token }
	switch {
	case rec.released(), !old.released(), old.Number < 0, old.Number >= rec.generation(old.Kind, string(old.Name)):
		return fmt.Errorf("generation %d of %s %q is listed as retired, but is not", old.Number, old.Kind, old.Name)
	case string(old.Token) != rec.token(old.generation), slices.ContainsFunc(old.Items, foreign):
		return fmt.Errorf("the retired %s %q has the wrong token", old.Kind, old.Name)
	}
	return nil
}

// checkKinds fails if rec has a resource that kinds cannot list and delete.
func (rec *record) checkKinds(kinds []Kind) error {
	missing := func(kind string) error {
		return &recordError{fmt.Errorf("the record has a resource of kind %q, which is missing from Config.Kinds", kind)}
	}
	for _, it := range rec.Items {
		if kindIndex(kinds, it.Kind) < 0 {
			return missing(it.Kind)
		}
	}
	for _, old := range rec.Retired {
		if kindIndex(kinds, old.Kind) < 0 {
			return missing(old.Kind)
		}
	}
	return nil
}

// looksFinished reports, without decoding it, whether value starts and ends as encode
// makes a finished release. Most of a store is those.
func looksFinished(value []byte) bool {
	if !bytes.HasPrefix(value, []byte(`{"version":1,`)) && !bytes.HasPrefix(value, []byte(`{"version":2,`)) {
		return false
	}
	rest, ok := bytes.CutSuffix(value, []byte(`Z"}`))
	return ok && bytes.HasSuffix(rest[:bytes.LastIndexByte(rest, '"')+1], []byte(`,"finished":"`))
}

var tokenPattern = regexp.MustCompile(`\b[0-9a-f]{32}\b`)

// salvageTokens returns whatever looks like a token in a record that cannot be read.
func salvageTokens(value []byte) []string { return tokenPattern.FindAllString(string(value), -1) }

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
