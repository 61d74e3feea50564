package inspect

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
)

// detailTimeout is how long a report waits for its details to be encoded.
const detailTimeout = 250 * time.Millisecond

// A detailSanitizer makes reports safe to print and to encode. A detail may be of any
// type: it may be cyclic, or have a String method that panics or that needs the lock of
// a deadlocked worker.
type detailSanitizer struct {
	busy atomic.Bool // an earlier report's detail is still being encoded
}

// sanitize returns a copy of r in which each detail is plain data or an *opaqueDetail.
func (ds *detailSanitizer) sanitize(r catacomb.Report) catacomb.Report {
	var opaque []*opaqueDetail
	r = wrapOpaque(r, &opaque)
	if len(opaque) == 0 || ds.busy.Swap(true) {
		return r
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer ds.busy.Store(false)
		for _, d := range opaque {
			d.encode()
		}
	}()
	pause.Sleep(detailTimeout, done)
	return r
}

func wrapOpaque(r catacomb.Report, opaque *[]*opaqueDetail) catacomb.Report {
	copied := false
	for key, value := range r.Details {
		if isPlain(value) {
			continue
		}
		if !copied {
			r.Details, copied = maps.Clone(r.Details), true
		}
		d := &opaqueDetail{value: value}
		r.Details[key], *opaque = d, append(*opaque, d)
	}
	r.Children = slices.Clone(r.Children)
	for i, child := range r.Children {
		r.Children[i] = wrapOpaque(child, opaque)
	}
	return r
}

func isPlain(value any) bool {
	switch v := value.(type) {
	case nil, bool, string, int, int32, int64, uint, uint32, uint64, time.Duration, []string, map[string]string:
		return true
	case float64:
		return !math.IsNaN(v) && !math.IsInf(v, 0)
	case time.Time:
		_, err := v.MarshalJSON()
		return err == nil
	}
	return false
}

// An opaqueDetail is a detail that is not plain data. It prints as its type until it has
// been encoded.
type opaqueDetail struct {
	value   any
	encoded atomic.Pointer[encoding]
}

type encoding struct {
	text string
	json []byte
}

func (d *opaqueDetail) String() string {
	if e := d.encoded.Load(); e != nil {
		return e.text
	}
	return fmt.Sprintf("(%T)", d.value)
}

func (d *opaqueDetail) MarshalJSON() ([]byte, error) {
	if e := d.encoded.Load(); e != nil {
		return e.json, nil
	}
	return json.Marshal(d.String())
}

func (d *opaqueDetail) encode() {
	defer func() { _ = recover() }() // it goes on printing as its type
	simple := simplify(reflect.ValueOf(d.value), 0)
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if encoder.Encode(simple) != nil {
		return
	}
	e := &encoding{text: strings.TrimSpace(b.String()), json: []byte(b.String())}
	_ = json.Unmarshal(e.json, &e.text) // a string loses its quotes
	// Package json turns an invalid byte into U+FFFD, and only some versions escape that.
	e.text = strings.ReplaceAll(e.text, "\ufffd", `\ufffd`)
	if s, ok := d.value.(fmt.Stringer); ok {
		e.text = s.String()
	} else if s, ok := simple.(string); ok {
		e.text = s // with its invalid bytes, which lifecycle.Printable escapes
	}
	d.encoded.Store(e)
}

// maxDetailDepth is how far simplify looks into a value that JSON refuses.
const maxDetailDepth = 4

// simplify returns v with each part that JSON cannot encode replaced by text.
func simplify(v reflect.Value, depth int) any {
	value := v.Interface()
	if err, ok := value.(error); ok {
		return err.Error()
	}
	s, prints := value.(fmt.Stringer)
	if data, err := json.Marshal(value); err == nil && (!prints || string(data) != "{}") {
		return value
	}
	switch kind := v.Kind(); {
	case prints:
		return s.String()
	case v.CanFloat() || v.CanComplex():
		return fmt.Sprint(value)
	case kind == reflect.Interface:
		return simplify(v.Elem(), depth)
	case depth == maxDetailDepth:
	case kind == reflect.Pointer:
		return simplify(v.Elem(), depth+1)
	case kind == reflect.Slice || kind == reflect.Array:
		list := make([]any, v.Len())
		for i := range list {
			list[i] = simplify(v.Index(i), depth+1)
		}
		return list
	case kind == reflect.Map:
		object := make(map[string]any)
		for key, element := range v.Seq2() {
			object[fmt.Sprint(key)] = simplify(element, depth+1)
		}
		return object
	case kind == reflect.Struct:
		object := make(map[string]any)
		for field, element := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				object[field.Name] = simplify(element, depth+1)
			}
		}
		return object
	}
	return fmt.Sprintf("(%T)", value)
}
