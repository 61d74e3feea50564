package catacomb_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/watcher"
)

var seeds = flag.Uint64("seeds", 16, "how many random trees to try")

func TestRandomTreesStopAndKeepEveryError(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			bubble(t, func(f *fixture) {
				// Odd seeds strike all at once. Even ones strike in turn, so the
				// model can say exactly who is left after each blow.
				tr := &tree{fixture: f, rand: rand.New(rand.NewPCG(seed, 0))}
				tr.run(seed%2 == 1)
			})
		})
	}
}

// A kind is what a part of the tree is.
type kind int

const (
	aChild kind = iota
	anImplicitChild
	aJob
	aService
	aWatcher
	aForeign
	aHook
	aCleanup
	kinds
)

// A part is a piece of the tree, with the model's view of it.
type part struct {
	kind   kind
	name   string
	parent *part
	parts  []*part
	w      *worker // of a child, implicit or not

	orders chan ending // makes it end before it is told to stop
	onStop ending      // how it ends otherwise
	delay  time.Duration
	err    error // that it gives, if it fails
	blow   error // that was passed to its Fail

	over         bool // according to the model
	began, ended atomic.Int32
	failed       atomic.Bool
}

type ending int

const (
	endsWithNil ending = iota
	endsWithError
	endsWithPanic
	endsCanceled // only once told to stop
)

type tree struct {
	*fixture
	rand  *rand.Rand
	parts []*part
}

// maxParts keeps the errors of one catacomb under the limit of those kept.
const maxParts = 30

func (tr *tree) run(atOnce bool) {
	ctx, cancel := context.WithCancel(tr.ctx)
	defer cancel()
	root := tr.grow(ctx, nil, aChild)
	tr.compare()

	var blows sync.WaitGroup
	endedEarly := false // a service or watcher may have
	for _, i := range tr.rand.Perm(len(tr.parts))[:tr.rand.IntN(min(len(tr.parts), 8))] {
		p, how, kill := tr.parts[i], ending(tr.rand.IntN(3)), tr.rand.IntN(2) == 0
		endedEarly = endedEarly || how == endsWithNil && (p.kind == aService || p.kind == aWatcher)
		if atOnce {
			blows.Go(func() { p.strike(how, kill) })
			blows.Go(func() { _ = root.w.Report() })
		} else if !p.over && p.kind < aHook {
			p.strike(how, kill)
			p.model(how != endsWithNil || p.kind == aService || p.kind == aWatcher)
			tr.compare()
		}
	}
	if tr.rand.IntN(2) == 0 {
		root.w.Kill()
	} else {
		cancel()
	}
	err := root.w.Wait()
	for _, p := range tr.parts {
		assert.EqualValues(tr, 1, p.began.Load(), "runs of %s", p.name)
		assert.EqualValues(tr, 1, p.ended.Load(), "ends of %s", p.name)
	}
	blows.Wait()

	anyFailed := false
	for _, p := range tr.parts {
		if p.blow != nil {
			anyFailed = anyFailed || p.head() == root
			late := len(tr.log.Find("after the worker stopped error="+p.blow.Error())) > 0
			assert.NotEqual(tr, late, errors.Is(p.head().w.Wait(), p.blow), "%v is either kept or logged", p.blow)
		}
		if p.failed.Load() {
			anyFailed = anyFailed || p.head() == root
			assert.ErrorIs(tr, p.head().w.Wait(), p.err)
			if p.head() != root {
				assert.NotEmpty(tr, tr.log.Find(p.err.Error()), "the log of %s", p.name)
			}
		}
	}
	if !anyFailed && (!endedEarly || !errors.Is(err, catacomb.ErrEnded)) {
		assert.NoError(tr, err)
	}
	assert.NotErrorIs(tr, err, context.Canceled)
	assert.Empty(tr, tr.goroutines())
}

// grow adds a part to the tree, and perhaps more below it.
func (tr *tree) grow(ctx context.Context, parent *part, k kind) *part {
	p := &part{kind: k, parent: parent, name: fmt.Sprintf("p%d", len(tr.parts)), orders: make(chan ending, 1)}
	p.err, p.delay = fmt.Errorf("%s failed", p.name), time.Duration(tr.rand.IntN(2))*time.Millisecond
	p.onStop = []ending{endsWithNil, endsCanceled, endsWithNil, endsCanceled, endsWithError, endsWithPanic}[tr.rand.IntN(6)]
	tr.parts = append(tr.parts, p)

	var err error
	switch k {
	case aChild, anImplicitChild:
		p.w = tr.start(ctx, p.name, p.live)
		if k == aChild && parent != nil {
			err = parent.w.Add(p.w)
		}
		for n := 2 + tr.rand.IntN(6); n > 0 && len(tr.parts) < maxParts; n-- {
			next := kind(tr.rand.IntN(int(kinds)+2)) % kinds // more catacombs
			ctx := p.w.ctx
			if next == aChild && tr.rand.IntN(3) == 0 {
				ctx = tr.ctx // so only Kill reaches it
			}
			p.parts = append(p.parts, tr.grow(ctx, p, next))
		}
	case aJob:
		err = parent.w.Go(p.name, p.live)
	case aService:
		err = parent.w.Keep(p.name, p.live)
	case aWatcher:
		err = parent.w.Add(watcher.New(watcher.Config[int]{Name: p.name, Source: func(ctx context.Context, _ *watcher.Sink[int]) error {
			return p.live(ctx)
		}}))
	case aForeign:
		ctx, cancel := context.WithCancel(context.Background())
		err = parent.w.Add(funcs{cancel, func() error { return p.live(ctx) }})
	case aHook, aCleanup:
		if p.onStop == endsCanceled {
			p.onStop = endsWithNil
		}
		add := parent.w.OnDying
		if k == aCleanup {
			add = parent.w.Defer
		}
		err = add(p.name, func(context.Context) error {
			if p.began.Add(1); k == aCleanup {
				tr.checkTurn(p)
			}
			return p.end(p.onStop)
		})
	}
	require.NoError(tr, err)
	return p
}

func (p *part) live(ctx context.Context) error {
	p.began.Add(1)
	select {
	case how := <-p.orders:
		return p.end(how)
	case <-ctx.Done():
		return p.end(p.onStop)
	}
}

func (p *part) end(how ending) error {
	defer p.ended.Add(1)
	time.Sleep(p.delay)
	runtime.Gosched()
	switch how {
	case endsWithError:
		p.failed.Store(true)
		return p.err
	case endsWithPanic:
		p.failed.Store(true)
		panic(p.err)
	case endsCanceled:
		return context.Canceled
	}
	return nil
}

// strike ends p from inside, or, if it is a catacomb, perhaps from outside.
func (p *part) strike(how ending, kill bool) {
	switch {
	case p.w != nil && how == endsWithNil:
		p.w.Kill()
	case p.w != nil && kill:
		p.blow = fmt.Errorf("%s was struck", p.name)
		p.w.Fail(p.blow)
	default:
		p.orders <- how
	}
}

// model ends p and all under it, and passes any failure to its owner.
func (p *part) model(failed bool) {
	if failed = p.modelStop(p.w != nil) || failed; failed && p.kind != anImplicitChild && p.parent != nil {
		p.parent.model(true)
	}
}

// modelStop ends p and all under it, and reports whether any that its owner
// answers for fails as it goes. Told is false if p ended by itself.
func (p *part) modelStop(told bool) (failed bool) {
	if p.over {
		return false
	}
	p.over = true
	for _, q := range p.parts {
		failed = q.modelStop(true) && q.kind != anImplicitChild || failed
	}
	return failed || told && (p.onStop == endsWithError || p.onStop == endsWithPanic)
}

// compare checks that exactly the parts that the model has ended have ended.
func (tr *tree) compare() {
	time.Sleep(time.Second)
	synctest.Wait()
	for _, p := range tr.parts {
		assert.Equal(tr, p.over, p.ended.Load() == 1, "whether %s has ended", p.name)
	}
}

// checkTurn checks that all else in p's catacomb has ended, except the cleanups
// that were added before it.
func (tr *tree) checkTurn(p *part) {
	earlier := true
	for _, q := range p.parent.parts {
		if q == p {
			earlier = false
		} else {
			assert.Equal(tr, !earlier || q.kind != aCleanup, q.ended.Load() == 1, "%s at the turn of %s", q.name, p.name)
			assert.True(tr, q.w == nil || pause.Closed(q.w.Dead()), "%s at the turn of %s", q.name, p.name)
		}
	}
}

// head returns the highest catacomb that p's failure reaches.
func (p *part) head() *part {
	if p.kind == anImplicitChild || p.parent == nil {
		return p
	}
	return p.parent.head()
}
