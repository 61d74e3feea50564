package ledgertest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sexton/sexton/retry/ledger"
)

// TestStore checks that an implementation keeps the promises of [ledger.Store],
// all but durability, which takes a crash to test. It calls open once in each
// subtest for an empty store; open should close it with t.Cleanup.
func TestStore(t *testing.T, open func(t *testing.T) ledger.Store) {
	t.Helper()
	for _, test := range []struct {
		name string
		run  func(checker)
	}{
		{"AbsentKeyHasRevisionZero", checker.absentKey},
		{"SwapNeedsTheCurrentRevision", checker.swap},
		{"OnlyNilDeletes", checker.deletion},
		{"RevisionsAreNeverReused", checker.revisions},
		{"KeysAndValuesAreBytes", checker.bytes},
		{"ValuesAreCopied", checker.copies},
		{"OneOfRacingSwapsWins", checker.oneWinner},
		{"NoUpdateIsLost", checker.counter},
		{"ScanKeepsToItsPrefix", checker.scanPrefix},
		{"LongScanSurvivesWritesFromItsBody", checker.longScan},
		{"EndedContextIsAnError", checker.endedContext},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(checker{t, open(t)}) })
	}
}

type checker struct {
	*testing.T
	store ledger.Store
}

func (c checker) get(key string) ledger.Entry {
	c.Helper()
	e, err := c.store.Get(c.Context(), key)
	if err != nil {
		c.Fatalf("Get(%q): %v", key, err)
	}
	return e
}

// set writes key whatever its revision, and returns the new one.
func (c checker) set(key string, value []byte) int64 {
	c.Helper()
	if err := c.store.Swap(c.Context(), key, c.get(key).Rev, value); err != nil {
		c.Fatalf("Swap(%q) on the revision just read: %v", key, err)
	}
	return c.get(key).Rev
}

func (c checker) wantValue(key string, value []byte) {
	c.Helper()
	if e := c.get(key); e.Key != key || e.Rev == 0 || !bytes.Equal(e.Value, value) {
		c.Fatalf("Get(%q) = key %q, value %.40q, revision %d; want value %.40q and a revision", key, e.Key, e.Value, e.Rev, value)
	}
}

func (c checker) wantAbsent(key string) {
	c.Helper()
	if e := c.get(key); e.Rev != 0 || len(e.Value) != 0 {
		c.Fatalf("Get(%q) = value %.40q, revision %d; want neither", key, e.Value, e.Rev)
	}
}

func (c checker) wantConflict(key string, rev int64, value []byte) {
	c.Helper()
	if err := c.store.Swap(c.Context(), key, rev, value); !errors.Is(err, ledger.ErrConflict) {
		c.Fatalf("Swap(%q, %d, %q) = %v; want ErrConflict", key, rev, value, err)
	}
}

func (c checker) wantScan(prefix string, want ...string) {
	c.Helper()
	var keys []string
	for e, err := range c.store.Scan(c.Context(), prefix) {
		if err != nil {
			c.Fatalf("Scan(%q): %v", prefix, err)
		}
		if got := c.get(e.Key); got.Rev != e.Rev || !bytes.Equal(got.Value, e.Value) {
			c.Fatalf("Scan(%q) gave %+v, but Get gives %+v", prefix, e, got)
		}
		keys = append(keys, e.Key)
	}
	if !slices.Equal(keys, want) {
		c.Fatalf("Scan(%q) gave the keys %q; want %q", prefix, keys, want)
	}
}

func (c checker) absentKey() {
	c.wantAbsent("k")
	c.set("k1", []byte("v"))
	c.wantAbsent("k")
	c.wantConflict("k", c.get("k1").Rev, []byte("v"))
	c.wantAbsent("k")
}

func (c checker) swap() {
	first := c.set("k", []byte("one"))
	c.wantConflict("k", 0, []byte("no"))
	second := c.set("k", []byte("two"))
	c.wantConflict("k", first, []byte("no"))
	c.wantConflict("k", second+1, []byte("no"))
	c.wantValue("k", []byte("two"))
	c.set("other", []byte("v"))
	if got := c.get("k").Rev; got != second {
		c.Fatalf("the revision went from %d to %d with no write of the key", second, got)
	}
}

func (c checker) deletion() {
	old := c.set("k", []byte("v"))
	rev := c.set("k", []byte{})
	c.wantValue("k", nil)
	c.wantConflict("k", 0, nil)
	c.wantConflict("k", old, nil)
	c.set("k", nil)
	c.wantAbsent("k")
	c.wantConflict("k", rev, nil)
	c.set("k", nil)
	c.wantScan("")
}

func (c checker) revisions() {
	var used []int64
	for range 3 {
		for range 2 { // the same value, which still needs a new revision
			rev := c.set("k", []byte("v"))
			if rev == 0 || slices.Contains(used, rev) {
				c.Fatalf("a write got revision %d, after %v", rev, used)
			}
			used = append(used, rev)
		}
		c.set("k", nil)
	}
}

func (c checker) bytes() {
	value := bytes.Repeat([]byte{0, 0xff, '\n', 0x80}, 32<<10)
	keys := []string{"K", "a b/%2F/../c", "k", "k/", "世界"}
	for _, key := range keys {
		c.set(key, append([]byte(key), value...))
	}
	for _, key := range keys {
		c.wantValue(key, append([]byte(key), value...))
	}
	c.wantScan("", keys...)
}

func (c checker) copies() {
	value := []byte("value")
	c.set("k", value)
	clear(value)
	clear(c.get("k").Value)
	for e := range c.store.Scan(c.Context(), "") {
		clear(e.Value)
	}
	c.wantValue("k", []byte("value"))

	kept := c.get("k")
	for range 3 {
		c.set("k", []byte("other"))
	}
	if string(kept.Value) != "value" {
		c.Fatalf("later writes changed a value that Get had returned to %q", kept.Value)
	}
}

func (c checker) oneWinner() {
	for round := range 5 {
		rev := c.get("k").Rev
		errs := make([]error, 16)
		value := func(i int) []byte { return fmt.Appendf(nil, "%d.%d", round, i) }
		var wg sync.WaitGroup
		for i := range errs {
			wg.Go(func() { errs[i] = c.store.Swap(c.Context(), "k", rev, value(i)) })
		}
		wg.Wait()
		winner := slices.Index(errs, nil)
		for i, err := range errs {
			if winner < 0 || i != winner && !errors.Is(err, ledger.ErrConflict) {
				c.Fatalf("racing swaps on one revision returned %v; want one nil, and ErrConflict for the rest", errs)
			}
		}
		c.wantValue("k", value(winner))
	}
}

func (c checker) counter() {
	const writers, each = 4, 10
	var acknowledged atomic.Int64
	var wg sync.WaitGroup
	for range writers {
		wg.Go(func() {
			for done := 0; done < each; {
				floor := acknowledged.Load()
				e, err := c.store.Get(c.Context(), "k")
				n, _ := strconv.ParseInt(string(e.Value), 10, 64) // 0 while absent
				if err != nil || n < floor {
					c.Errorf("Get = %d, %v after %d increments had returned", n, err, floor)
					return
				}
				err = c.store.Swap(c.Context(), "k", e.Rev, strconv.AppendInt(nil, n+1, 10))
				if err == nil {
					acknowledged.Add(1)
					done++
				} else if !errors.Is(err, ledger.ErrConflict) {
					c.Errorf("Swap: %v", err)
					return
				}
			}
		})
	}
	wg.Wait()
	c.wantValue("k", []byte(strconv.Itoa(writers*each)))
}

func (c checker) scanPrefix() {
	c.wantScan("")
	for _, key := range []string{"b", "a/2", "a0", "a/", "a", "a/10", "a%", "a_"} {
		c.set(key, []byte(key))
	}
	c.wantScan("a/", "a/", "a/10", "a/2")
	c.wantScan("a%", "a%")
	c.wantScan("a_", "a_")
	c.wantScan("A")
	c.wantScan("c")
	c.wantScan("", "a", "a%", "a/", "a/10", "a/2", "a0", "a_", "b")

	scan := c.store.Scan(c.Context(), "a/")
	for range 2 {
		for e := range scan {
			if e.Key != "a/" {
				c.Fatalf("a scan started at %q; want a/", e.Key)
			}
			break // an iterator that goes on panics
		}
	}
}

// longScan is long enough to span the pages of a store that has them.
func (c checker) longScan() {
	const n, writers = 1200, 100
	key := func(i int) string { return fmt.Sprintf("k/%04d", i) }
	var wg sync.WaitGroup
	for w := range writers {
		wg.Go(func() {
			for i := w; i < n; i += writers {
				if err := c.store.Swap(c.Context(), key(i), 0, []byte(key(i))); err != nil {
					c.Errorf("Swap(%q): %v", key(i), err)
					return
				}
			}
		})
	}
	wg.Wait()

	i := 0
	for e, err := range c.store.Scan(c.Context(), "k/") {
		if err != nil || e.Key != key(i) || string(e.Value) != key(i) {
			c.Fatalf("entry %d of the scan is %q = %q, %v; want %q", i, e.Key, e.Value, err, key(i))
		}
		if i%100 == 99 { // this upsets paging by offset
			if err := c.store.Swap(c.Context(), e.Key, e.Rev, nil); err != nil {
				c.Fatalf("Swap(%q) on the revision from Scan: %v", e.Key, err)
			}
		}
		i++
	}
	if i != n {
		c.Fatalf("the scan gave %d entries; want %d", i, n)
	}
}

func (c checker) endedContext() {
	rev := c.set("k", []byte("v"))
	ctx, cancel := context.WithCancel(c.Context())
	cancel()
	if _, err := c.store.Get(ctx, "k"); !errors.Is(err, context.Canceled) {
		c.Errorf("Get = %v; want context.Canceled", err)
	}
	if err := c.store.Swap(ctx, "k", rev, []byte("w")); !errors.Is(err, context.Canceled) {
		c.Errorf("Swap = %v; want context.Canceled", err)
	}
	var errs []error
	for _, err := range c.store.Scan(ctx, "") {
		errs = append(errs, err)
	}
	if len(errs) != 1 || !errors.Is(errs[0], context.Canceled) {
		c.Errorf("Scan yielded the errors %v; want only context.Canceled", errs)
	}
}
