package catacombtest

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
	"github.com/sexton/sexton/internal/testutil"
)

// Own makes the test the owner of w, which starts it if it is inert, and stops
// it when the test ends. Any error from w fails the test, unless [Died] has
// returned it.
//
// An inert worker runs under the test's latest [Context], if it has one.
func Own(t testing.TB, w catacomb.Worker) {
	t.Helper()
	state := stateOf(t)
	ctx := state.latestContext()
	if ctx == nil {
		ctx = logContext(t)
	}
	owner := new(catacomb.Catacomb)
	err := catacomb.Invoke(ctx, catacomb.Plan{Name: t.Name(), Site: owner, Init: []catacomb.Worker{w}})
	if err != nil {
		t.Fatalf("cannot own the worker: %v", err)
		return
	}
	o := state.own(w)
	t.Cleanup(func() {
		t.Helper()
		switch err := stop(owner); {
		case errors.As(err, new(*catacomb.StuckError)) && !pause.Closed(owner.Dead()):
			t.Errorf("the worker did not stop: %v", err)
		case err != nil && !o.collected(err):
			t.Errorf("the worker failed: %v", err)
		}
	})
}

// Owner returns a running catacomb and its context, for testing a manifold's Start, or
// anything else that takes a catacomb. The test owns it, as by [Own], and checks for leaks
// under it, as by [Context].
//
// To ignore a goroutine, call Context first: Owner then runs under that.
func Owner(t testing.TB) (context.Context, *catacomb.Catacomb) {
	t.Helper()
	ctx := stateOf(t).latestContext()
	if ctx == nil {
		ctx = Context(t)
	}
	c := new(catacomb.Catacomb)
	if err := catacomb.Invoke(ctx, catacomb.Plan{Name: t.Name(), Site: c}); err != nil {
		t.Fatalf("cannot start the owner: %v", err)
	}
	Own(t, c)
	return lifecycle.NodeOf(c).Scope(), c
}

// Died waits for w to end by itself, and returns the result of its Wait.
func Died(t testing.TB, w catacomb.Worker) error {
	t.Helper()
	if lifecycle.IsNil(w) {
		t.Fatalf("the worker is nil")
		return nil
	}
	limit := testutil.Timeout()
	died, err := lifecycle.WaitFor(w, limit)
	if !died {
		t.Fatalf("the worker has not died after %v: %v", limit, err)
		return nil
	}
	collect(w, err)
	return err
}

func stop(w catacomb.Worker) error {
	ctx, cancel := context.WithTimeout(context.Background(), testutil.Timeout())
	defer cancel()
	return catacomb.Stop(ctx, w)
}

// tests holds what the helpers know of each running test.
var tests struct {
	sync.Mutex // also guards each testState
	states     map[testing.TB]*testState
}

type testState struct {
	ctx   context.Context
	owned []*ownership
}

type ownership struct {
	worker catacomb.Worker
	seen   []error // returned by Died
}

func stateOf(t testing.TB) *testState {
	if !lifecycle.Comparable(t) {
		return new(testState)
	}
	tests.Lock()
	defer tests.Unlock()
	if s := tests.states[t]; s != nil {
		return s
	}
	if tests.states == nil {
		tests.states = make(map[testing.TB]*testState)
	}
	s := new(testState)
	tests.states[t] = s
	t.Cleanup(func() {
		tests.Lock()
		defer tests.Unlock()
		delete(tests.states, t)
	})
	return s
}

func (s *testState) setContext(ctx context.Context) {
	tests.Lock()
	defer tests.Unlock()
	s.ctx = ctx
}

func (s *testState) latestContext() context.Context {
	tests.Lock()
	defer tests.Unlock()
	return s.ctx
}

func (s *testState) own(w catacomb.Worker) *ownership {
	tests.Lock()
	defer tests.Unlock()
	o := &ownership{worker: w}
	s.owned = append(s.owned, o)
	return o
}

// collect notes that err was returned to a test, which may be a subtest of the
// worker's owner. Workers that cannot be compared are told apart by their errors.
func collect(w catacomb.Worker, err error) {
	if err == nil {
		return
	}
	comparable := lifecycle.Comparable(w)
	tests.Lock()
	defer tests.Unlock()
	for _, s := range tests.states {
		for _, o := range s.owned {
			if reflect.TypeOf(o.worker) == reflect.TypeOf(w) && (!comparable || o.worker == w) {
				o.seen = append(o.seen, err)
			}
		}
	}
}

// collected reports whether Died returned all that is in err, the owner's failure.
func (o *ownership) collected(err error) bool {
	tests.Lock()
	seen := o.seen
	tests.Unlock()
	var failure *errs.Failure
	if !errors.As(err, &failure) || len(failure.Errs) > 1 {
		return false // its Kill panicked too
	}
	if lifecycle.Comparable(o.worker) {
		return len(seen) > 0
	}
	return slices.ContainsFunc(seen, func(e error) bool { return strings.HasSuffix(err.Error(), e.Error()) })
}
