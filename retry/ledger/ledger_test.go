package ledger_test

import (
	"context"
	"iter"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
)

// everyMethod returns the errors of all the methods that do work.
func everyMethod(r *fixture, l *ledger.Ledger) []error {
	_, createErr := l.Create(r.ctx, "m", vm, "main", r.neverCalled)
	_, ownersErr := l.Owners(r.ctx)
	_, straysErr := l.Strays(r.ctx)
	_, tryErr := l.TryCreate(r.ctx, "m", vm, "main", r.neverCalled)
	_, missingErr := l.Missing(r.ctx)
	retireErr := l.Retire(r.ctx, ledger.Resource{Owner: "m", Kind: vm, Token: "t"})
	return []error{createErr, tryErr, retireErr, l.Release(r.ctx, "m"), l.TryRelease(r.ctx, "m"), ownersErr, straysErr, missingErr}
}

func TestLedgerIsInertUntilTaken(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Store = r.store
		l := ledger.New(r.cfg)
		for _, err := range append(everyMethod(r, l), l.Wait()) {
			assert.ErrorIs(r, err, catacomb.ErrUnregistered)
			assert.ErrorContains(r, err, `ledger "test" (made at ledger_test.go:`)
		}
		advance(time.Hour)
		assert.Zero(r, r.cloud.Calls())
		assert.Equal(r, "test", l.Report().Name)
		assert.NoError(r, catacomb.Stop(r.ctx, l))
	})
}

func TestBadConfigNamesTheField(t *testing.T) {
	for field, spoil := range map[string]func(*ledger.Config){
		"Config.ID":                    func(c *ledger.Config) { c.ID = "" },
		"Config.Store":                 func(c *ledger.Config) { c.Store = nil },
		"Config.Kinds is":              func(c *ledger.Config) { c.Kinds = nil },
		"Config.Concurrency":           func(c *ledger.Config) { c.Concurrency = -1 },
		"Config.SweepEvery":            func(c *ledger.Config) { c.SweepEvery = -1 },
		"Config.Retain":                func(c *ledger.Config) { c.Retain = -1 },
		"Backoff.Initial":              func(c *ledger.Config) { c.Backoff.Initial = -1 },
		"Kinds[1].Name is empty":       func(c *ledger.Config) { c.Kinds[1].Name = "" },
		"Kinds[1].Name is not UTF-8":   func(c *ledger.Config) { c.Kinds[1].Name = "\xff" },
		"Kinds[1].Name is a duplicate": func(c *ledger.Config) { c.Kinds[1].Name = subnet },
		"Kinds[1].List":                func(c *ledger.Config) { c.Kinds[1].List = nil },
		"Kinds[1].Delete":              func(c *ledger.Config) { c.Kinds[1].Delete = nil },
		"Kinds[1].Settle":              func(c *ledger.Config) { c.Kinds[1].Settle = 0 },
		"Kinds[1].Timeout":             func(c *ledger.Config) { c.Kinds[1].Timeout = -1 },
	} {
		withFixture(t, func(r *fixture) {
			r.cfg.Store = r.store
			spoil(&r.cfg)
			l := ledger.New(r.cfg)
			err := catacomb.Invoke(r.ctx, catacomb.Plan{Site: new(catacomb.Catacomb), Init: []catacomb.Worker{l}})
			for _, err := range append(everyMethod(r, l), err, l.Wait()) {
				assert.ErrorContains(r, err, field)
			}
		})
	}
}

func TestBadArgumentsAreErrors(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		_, err := p.try("", vm, r.neverCalled)
		assert.ErrorContains(r, err, "owner is empty")
		assert.ErrorContains(r, p.Release(r.ctx, ""), "owner is empty")
		_, err = p.try("m", "disk", r.neverCalled)
		assert.EqualError(r, err, `ledger "test": create disk "main" for "m": the kind is missing from Config.Kinds`)
		_, err = p.try("m", vm, nil)
		assert.ErrorContains(r, err, "create function is nil")
		assert.Zero(r, r.cloud.Calls())
		assert.Empty(r, p.owners())
	})
}

func TestStoppingEndsCallsAndDeletesNothing(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("kept", vm)
		released := inBackground(func() error { return p.Release(r.ctx, "other") })
		created := inBackground(func() error {
			_, err := p.try("m", vm, func(ctx context.Context, _ ledger.Resource) (string, error) {
				<-ctx.Done()
				return "", ctx.Err()
			})
			return err
		})
		require.NoError(r, catacomb.Stop(r.ctx, p.Ledger))
		for _, err := range append(everyMethod(r, p.Ledger), released(), created()) {
			assert.ErrorIs(r, err, catacomb.ErrDying)
		}
		assert.Empty(r, r.deleted())
		assert.NotContains(r, r.record("test/m"), "pending", "the create's return was recorded")
	})
}

func TestWorkerKilledInsideTheLedgerEndsCleanly(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("failing", vm)
		r.failDeletes(errDown)
		_, _ = p.try("unsettled", vm, fails(errDown))
		require.NoError(r, p.root.Go("release", func(ctx context.Context) error { return p.Release(ctx, "failing") }))
		require.NoError(r, p.root.Go("create", func(ctx context.Context) error {
			_, err := p.Create(ctx, "unsettled", vm, "main", r.neverCalled)
			return err
		}))
		advance(time.Second)
		tree := p.root.Report().String()
		assert.Contains(r, tree, `waiting for ledger "test" to release "failing"`)
		assert.Contains(r, tree, "an earlier create may take effect")
		assert.Contains(r, tree, `deleting vm "main": it is down`)
		assert.NoError(r, catacomb.Stop(r.ctx, &p.root))
	})
}

func TestPanicInAKindFailsOnlyItsOwner(t *testing.T) {
	for _, call := range []string{"List", "Delete"} {
		for _, misbehave := range []func(){func() { panic(ledger.ErrNotFound) }, runtime.Goexit} {
			withFixture(t, func(r *fixture) {
				p := r.start()
				p.create("bad", vm)
				calls := 0
				maybe := func(now, owner string) {
					if now == call && owner == "bad" {
						r.with(func() { calls++ })
						misbehave()
					}
				}
				r.hookList(func(ctx context.Context, _, owner string, list listFunc) ([]ledger.Resource, error) {
					maybe("List", owner)
					return list(ctx, owner)
				})
				r.hookDelete(func(ctx context.Context, res ledger.Resource, remove deleteFunc) error {
					maybe("Delete", res.Owner)
					return remove(ctx, res)
				})
				var panicked *catacomb.PanicError
				require.ErrorAs(r, p.stillReleasing("bad", 10*time.Minute), &panicked)
				assert.Contains(r, string(panicked.Stack), "ledger_test.go")
				assert.Contains(r, p.Report().Error, "panic: ")
				assert.Less(r, locked(r, &calls), 70, "it backs off")
				assert.Less(r, strings.Count(r.logged(), "panicked"), 15)

				p.create("good", vm)
				p.release("good")
				r.hookList(nil)
				r.hookDelete(nil)
				p.release("bad")
			})
		}
	}
}

type silentStore struct{ ledger.Store }

func (silentStore) Get(ctx context.Context, _ string) (ledger.Entry, error) {
	<-ctx.Done()
	return ledger.Entry{}, ctx.Err()
}

func (silentStore) Scan(ctx context.Context, _ string) iter.Seq2[ledger.Entry, error] {
	return func(yield func(ledger.Entry, error) bool) {
		<-ctx.Done()
		yield(ledger.Entry{}, ctx.Err())
	}
}

func TestSilentStoreIsAnErrorAndNotAHang(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Store = silentStore{}
		l := ledger.New(r.cfg)
		require.NoError(r, r.start().root.Add(l))
		for _, err := range everyMethod(r, l) {
			assert.ErrorIs(r, err, context.DeadlineExceeded)
			assert.ErrorContains(r, err, "the record")
		}
		assert.Contains(r, l.Report().Details["sweepError"], "has not answered")
	})
}

func TestReportAndLogFollowARelease(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		assert.Empty(r, p.Report().Details)
		p.create("m", nic)
		r.failDeletes(ledger.ErrInUse)
		for _, why := range []string{
			`nic "main" is in use (resource in use)`,
			`nic "main" is still listed`,
			`waiting for nic to stay unlisted for 1m0s`,
		} {
			assert.ErrorContains(r, p.stillReleasing("m", settle/4), why)
			report := p.Report()
			assert.Equal(r, `releasing "m": `+why, report.Status)
			assert.Equal(r, map[string]string{"m": why}, report.Details["waiting"])
			assert.Contains(r, r.logged(), "owner=m reason="+strconv.Quote(why))
			r.hookDelete(nil)
		}
		p.release("m")
		assert.Empty(r, p.Report().Status)
		p.crash()
		assert.Contains(r, r.logged(), "msg=released worker=root/test owners=1")
	})
}

func TestReportHasAnErrorWhileSomethingFails(t *testing.T) {
	withFixture(t, func(r *fixture) {
		p := r.start()
		p.create("a", vm)
		p.create("b", vm)
		r.failDeletes(ledger.ErrInUse)
		_, _ = p.stillReleasing("a", time.Second), p.stillReleasing("b", time.Second)
		assert.Empty(r, p.Report().Error, "waiting is no failure")
		r.failDeletes(errDown)
		advance(settle)
		assert.Equal(r, `releasing "a" and 1 more: deleting vm "main": it is down`, p.Report().Error)
		r.hookDelete(nil)
		advance(3 * settle)
		assert.Empty(r, p.Report().Error)

		r.setRecord("test/c", []byte("junk"))
		_, _ = p.try("c", vm, r.neverCalled)
		assert.Contains(r, p.Report().Error, `cannot act for "c": the record at key "test/c" is corrupt`)
		r.setRecord("test/c", nil)
		p.create("c", vm)
		assert.Empty(r, p.Report().Error)

		r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) { return nil, errDown })
		advance(sweepEvery)
		assert.Contains(r, p.Report().Error, "sweeping: listing subnet: it is down")
		r.hookList(nil)
		advance(2 * time.Minute)
		assert.Empty(r, p.Report().Error)
	})
}

func TestManyReleasesAreSummedUp(t *testing.T) {
	withFixture(t, func(r *fixture) {
		r.cfg.Kinds[0].Settle = 24 * time.Hour
		r.cfg.Kinds = r.cfg.Kinds[:1]
		p := r.start()
		p.create("49", subnet)
		r.failDeletes(errDown)
		for i := range 50 {
			_ = p.stillReleasing(strconv.Itoa(i), time.Millisecond)
		}
		advance(time.Hour)
		report := p.Report()
		assert.Equal(r, `releasing 50 owners; "49": deleting subnet "main": it is down`, report.Status)
		assert.Equal(r, 1, report.Details["failing"])
		assert.Len(r, report.Details["waiting"], 20)
		assert.Contains(r, report.Details["waiting"], "0", "the oldest are named")
		assert.InDelta(r, 15, strings.Count(r.logged(), "level=WARN msg=releasing"), 5)
	})
}
