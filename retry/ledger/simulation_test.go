package ledger_test

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/internal/quirks"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

var (
	seeds     = flag.Int("seeds", defaultSeeds, "how many seeds to simulate")
	firstSeed = flag.Int("seed", 0, "the first seed to simulate")
)

// TestSimulation runs two replicas that race Create, Retire and Release, on a provider
// that lags, misreports, throttles and fails, through crashes, uncertain writes, clocks
// that are skewed or step, and a lost store. A seed fixes the scenario and its chances,
// but not the order of goroutines that wake at the same instant, so a failure prints
// what happened.
func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			w := newSimulation(t, seed)
			w.runWithFaults()
			w.checkConvergence()
			if len(w.violations) > 0 {
				t.Errorf("-seed %d -seeds 1: %s\n%+v\n%s", seed, strings.Join(w.violations, "; "), w.scenario, w.history())
			}
		})
	}
}

const (
	stormLasts = 15 * time.Minute
	ghostFor   = 4 * time.Hour
)

// A scenario is the faults and settings of one seed.
type scenario struct {
	faults       ledgertest.Faults
	quirks       quirks.Quirks
	kinds        []string
	timeout      time.Duration
	storeLatency time.Duration
	storeFails   float64 // half before the write, and half after it
	crashes      float64 // before and after each call to the store or the provider
	slowCreates  float64 // a create reaches the provider at any time up to its deadline
	blindList    bool    // List never shows what Create has returned, but Delete is honest
	sloppyList   bool    // List ignores its owner
	needsID      bool    // Delete cannot go by token
	loseStoreAt  time.Duration
	skew         time.Duration // how far the second replica's clock is ahead
	step         time.Duration // how far both clocks jump forward, or back,
	stepAt       time.Duration // and when
	retires      int           // by each process, for each owner
	crowd        bool          // enough owners are released at once to share their lists
}

// An ownerState is what the model knows of one owner.
type ownerState struct {
	name     string
	doomedAt [2]time.Time               // when each replica stops wanting it; zero for never
	latest   map[string]ledger.Resource // by kind: what Create last returned
	seen     []ledger.Resource          // what it has returned, or given to a create function
	creating int
	released bool // Release has been called
	gone     bool // and has returned nil
	excused  bool // the store was lost under a Create, which may take effect at any time
}

type event struct {
	at     time.Duration
	format string
	args   []any
}

type simulation struct {
	scenario
	t      *testing.T
	ctx    context.Context
	began  time.Time
	cloud  *ledgertest.Provider
	owners []*ownerState

	mu                sync.Mutex // guards the rest, the owners, and each use of store
	rand              *rand.Rand
	store             *ledgertest.Store
	lives             [2]*simProcess
	calls             context.Context // of creates that outlive their process
	endCalls          context.CancelFunc
	lost              bool
	ids               map[string]string // by token: what Create has returned
	retiring, retired map[string]bool   // by token: Retire has been called, and has returned nil
	events            []event
	violations        []string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func newSimulation(t *testing.T, seed int) *simulation {
	r := rand.New(rand.NewPCG(uint64(seed), 1))
	w := &simulation{t: t, began: time.Now(), rand: r, store: new(ledgertest.Store), cloud: ledgertest.NewProvider(uint64(seed))}
	w.ctx = catacomb.WithLogger(t.Context(), slog.New(slog.DiscardHandler))
	w.ids, w.retiring, w.retired = make(map[string]string), make(map[string]bool), make(map[string]bool)
	w.calls, w.endCalls = context.WithCancel(w.ctx)
	w.scenario = scenario{
		faults: ledgertest.Faults{
			Lag: settle, Latency: pick(r, time.Second, 20*time.Second, 3*settle),
			Hang: pick(r, 0, 0, 0.05), Fail: pick(r, 0, 0.1), LateCreate: pick(r, 0, 0.3, 0.6), Quota: pick(r, 0, 0.3),
			FalseNotFound: pick(r, 0, 0.2, 0.6), LostDelete: pick(r, 0, 0.3),
			Throttle: pick(r, 0, 0, 0.1, 0.5), RetryAfter: pick(r, time.Second, settle), RetriedCreate: pick(r, 0, 0.3),
			DeleteTakes: pick(r, 0, 0, 3*settle),
		},
		quirks: quirks.Quirks{
			Panic: pick(r, 0, 0, 0.05), NoTags: pick(r, 0, 0, 0.1),
			Linger: pick(r, 0, 0, 0, 2*settle), TokenLife: pick(r, 0, 0, 0, 24*time.Hour), ShortLabels: r.IntN(3) == 0,
		},
		// Alone, a kind has no neighbour whose waits could hide a mistake.
		kinds:        pick(r, []string{subnet, nic, vm}, []string{nic, vm}, []string{subnet}, []string{vm}),
		timeout:      pick(r, settle/2, 3*settle, 8*settle),
		slowCreates:  pick(r, 0, 0.5, 0.9),
		storeLatency: pick(r, time.Millisecond, 10*time.Second),
		storeFails:   pick(r, 0, 0.1),
		crashes:      pick(r, 0, 0.005, 0.03),
		sloppyList:   r.IntN(4) == 0,
		needsID:      r.IntN(2) == 0,
		retires:      pick(r, 0, 1, 3),
	}
	switch {
	case seed%10 == 9:
		w.faults.Ghost, w.faults.GhostFor = 0.4, ghostFor
	case seed%10 == 4:
		w.blindList, w.faults.FalseNotFound, w.faults.LostDelete, w.faults.Fail = true, 0, 0, 0.4
	case seed%5 == 3:
		// Without the records, nothing can tell apart two owners that have one label.
		w.loseStoreAt, w.quirks.ShortLabels = 1+w.upTo(3*settle), false
	case seed%20 == 7:
		// Every owner's own resources fit in a page.
		w.crowd, w.kinds, w.retires, w.sloppyList, w.storeLatency = true, []string{vm}, 0, false, time.Millisecond
		w.quirks.PageSize, w.quirks.ShortLabels, w.faults.Latency, w.crashes = pick(r, 0, 4), false, time.Second, w.crashes/10
	}
	w.addOwners()
	if seed%3 == 2 {
		w.skew = pick(r, -settle/2, settle/2)
		w.faults.Lag -= w.skew.Abs()
	}
	if seed%4 == 1 {
		w.stepAt, w.step = 1+w.upTo(6*settle), pick(r, -settle, -time.Hour, -30*24*time.Hour, settle/4)
		w.faults.Lag -= max(w.step, 0)
		if seed%40 == 1 && !w.crowd {
			w.step = 60 * 24 * time.Hour // longer than Retain
		}
	}
	w.cloud.SetFaults(w.faults)
	quirks.Set(w.cloud, w.quirks)
	return w
}

// addOwners adds one owner that is kept, and some that are released. With short labels,
// the first two have the same one.
func (w *simulation) addOwners() {
	names := []string{"keep", "KEEP", strings.Repeat("long", 20)}
	for i := 0; w.crowd && i < 10; i++ {
		names = append(names, fmt.Sprint("m", i))
	}
	together := w.began.Add(w.upTo(8 * settle))
	for i, name := range names {
		o := &ownerState{name: name, latest: make(map[string]ledger.Resource)}
		first := w.began.Add(w.upTo(pick(w.rand, 10*time.Second, settle, 4*settle)))
		switch {
		case i == 0:
		case w.crowd:
			o.doomedAt = [2]time.Time{together, together.Add(settle)}
		default:
			o.doomedAt[i%2], o.doomedAt[1-i%2] = first, first.Add(w.upTo(4*settle))
		}
		w.owners = append(w.owners, o)
	}
}

func (w *simulation) with(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
}

func (w *simulation) chance(of float64) (yes bool) {
	w.with(func() { yes = w.rand.Float64() < of })
	return yes
}

func (w *simulation) upTo(most time.Duration) (d time.Duration) {
	w.with(func() { d = time.Duration(w.rand.Int64N(int64(most))) })
	return d
}

func (w *simulation) owner(name string) *ownerState {
	return w.owners[slices.IndexFunc(w.owners, func(o *ownerState) bool { return o.name == name })]
}

// note and violate are called with mu held.
func (w *simulation) note(format string, args ...any) {
	w.events = append(w.events, event{time.Since(w.began), format, args})
}

func (w *simulation) violate(format string, args ...any) {
	w.note("VIOLATION: "+format, args...)
	w.violations = append(w.violations, fmt.Sprintf(format, args...))
}

func (w *simulation) history() string {
	var b strings.Builder
	for _, e := range w.events {
		fmt.Fprintf(&b, "%12v %s\n", e.at.Round(time.Millisecond), fmt.Sprintf(e.format, e.args...))
		if strings.HasPrefix(e.format, "VIOLATION") {
			break
		}
	}
	return b.String()
}

// settlesInTime is false also for a long step forward, which ends every wait.
func (w *simulation) settlesInTime() bool {
	return w.faults.Ghost == 0 && !w.blindList && w.step < settle
}

// runWithFaults runs the replicas, restarting each when it crashes.
func (w *simulation) runWithFaults() {
	ctx, cancel := context.WithTimeout(w.ctx, stormLasts)
	defer cancel()
	var wg sync.WaitGroup
	for replica := range w.lives {
		wg.Go(func() {
			for sleep(ctx, w.upTo(10*time.Second)) {
				p := w.boot(ctx, replica)
				var loops sync.WaitGroup
				for _, o := range w.owners {
					loops.Go(func() { p.reconcile(o) })
					loops.Go(func() { p.retireSome(o) })
				}
				<-p.ctx.Done()
				wg.Go(func() { loops.Wait(); p.stop() })
			}
		})
	}
	if w.loseStoreAt > 0 {
		wg.Go(w.loseStore)
	}
	if w.stepAt > 0 {
		wg.Go(w.stepClocks)
	}
	<-ctx.Done()
	wg.Wait()
}

// stepClocks steps both replicas' clocks, by moving every stored time the other way.
func (w *simulation) stepClocks() {
	time.Sleep(w.stepAt)
	w.with(func() {
		w.note("the clocks step by %v", w.step)
		for e := range w.store.Scan(w.ctx, "") {
			_ = w.store.Swap(w.ctx, e.Key, e.Rev, shiftTimes(e.Value, -w.step))
		}
	})
}

// loseStore takes the store back to a backup, or to nothing, and usually takes the
// processes down with it.
func (w *simulation) loseStore() {
	backup := make(map[string][]byte)
	time.Sleep(w.loseStoreAt / 2)
	restore, crash := w.chance(0.5), w.chance(0.7)
	w.with(func() {
		for e := range w.store.Scan(w.ctx, "") {
			if restore {
				backup[e.Key] = e.Value
			}
		}
	})
	time.Sleep(w.loseStoreAt / 2)
	w.with(func() {
		w.note("store lost: restored %v, crashed %v", restore, crash)
		w.lost = true
		for e := range w.store.Scan(w.ctx, "") {
			_ = w.store.Swap(w.ctx, e.Key, e.Rev, backup[e.Key])
		}
		for _, o := range w.owners {
			o.excused = !crash && o.creating > 0
		}
		if crash {
			w.endCalls()
			w.calls, w.endCalls = context.WithCancel(w.ctx)
			for _, p := range w.lives {
				if p != nil {
					p.die()
				}
			}
		}
	})
}

// checkConvergence checks that, with the faults over, one replica gets to exactly the fleet.
func (w *simulation) checkConvergence() {
	w.cloud.SetFaults(ledgertest.Faults{Lag: w.faults.Lag})
	quirks.Set(w.cloud, quirks.Quirks{})
	w.crashes, w.storeFails, w.storeLatency = 0, 0, 1
	ctx, cancel := context.WithTimeout(w.ctx, 48*time.Hour)
	defer cancel()
	p := w.boot(ctx, 0)
	defer p.stop()
	defer w.endCalls()

	var wg sync.WaitGroup
	for _, o := range w.owners {
		if !o.gone || w.lost { // only the sweep may clear up after a finished release
			wg.Go(func() { p.reconcile(o) })
		}
	}
	wg.Wait()
	time.Sleep(w.faults.GhostFor + time.Hour)

	owners, err := p.Owners(ctx)
	strays, straysErr := p.Strays(ctx)
	w.with(func() {
		keeper := w.owners[0]
		if err != nil || straysErr != nil || !slices.Equal(owners, []string{keeper.name}) {
			w.violate("ended with the owners %v (%v, %v)", owners, err, straysErr)
		}
		left := w.cloud.Resources("")
		for _, r := range left {
			switch {
			case r.Owner != keeper.name:
				w.violate("orphaned %v", r)
			case r.ID == keeper.latest[r.Kind].ID:
			case w.retired[r.Token] && !w.lost:
				w.violate("%v is retired, but not deleted", r)
			case !slices.ContainsFunc(strays, func(s ledger.Resource) bool { return s.ID == r.ID }):
				w.violate("%v is a duplicate, but not among the strays", r)
			}
		}
		for _, kind := range w.kinds {
			// A store that is lost forgets what was retired, and may take it up again.
			r := keeper.latest[kind]
			if exists := slices.Contains(left, r); !exists && (!w.lost || !w.retiring[r.Token]) {
				w.violate("ended without its %s, %v", kind, r)
			}
		}
	})
}
