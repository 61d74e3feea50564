package ledger_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/retry/ledger"
	"github.com/sexton/sexton/retry/ledger/ledgertest"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

const (
	settle  = time.Minute
	timeout = 5 * time.Minute
	slack   = 2 * time.Second // what filling a batch of Lists may add to a wait

	subnet = ledgertest.Subnet
	nic    = ledgertest.NIC
	vm     = ledgertest.VM
)

var (
	errDown    = errors.New("it is down")
	errCrashed = errors.New("the process has crashed")
)

type (
	createFunc = func(context.Context, ledger.Resource) (string, error)
	listFunc   = func(context.Context, string) ([]ledger.Resource, error)
	deleteFunc = func(context.Context, ledger.Resource) error
)

// A fixture is a store and a cloud, on which a test starts ledgers. Its hooks may be
// changed at any time.
type fixture struct {
	*testing.T
	ctx   context.Context
	cfg   ledger.Config
	store *ledgertest.Store
	cloud *ledgertest.Provider

	mu       sync.Mutex
	log      bytes.Buffer
	deletes  []ledger.Resource
	onList   func(ctx context.Context, kind, owner string, list listFunc) ([]ledger.Resource, error)
	onDelete func(ctx context.Context, r ledger.Resource, remove deleteFunc) error
	onSwap   func(ctx context.Context, swap func() error) error
}

// withFixture runs test on synctest time.
func withFixture(t *testing.T, test func(r *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		r := &fixture{T: t, store: new(ledgertest.Store), cloud: ledgertest.NewProvider(1)}
		r.ctx = catacomb.WithLogger(t.Context(), slog.New(slog.NewTextHandler(r, nil)))
		r.cfg = ledger.Config{ID: "test", Kinds: r.cloud.Kinds(settle, timeout), Backoff: retry.Backoff{Jitter: retry.NoJitter}}
		for i, k := range r.cfg.Kinds {
			r.cfg.Kinds[i].List = func(ctx context.Context, owner string) ([]ledger.Resource, error) {
				if hook := locked(r, &r.onList); hook != nil {
					return hook(ctx, k.Name, owner, k.List)
				}
				return k.List(ctx, owner)
			}
			r.cfg.Kinds[i].Delete = func(ctx context.Context, res ledger.Resource) error {
				r.with(func() { r.deletes = append(r.deletes, res) })
				if hook := locked(r, &r.onDelete); hook != nil {
					return hook(ctx, res, k.Delete)
				}
				return k.Delete(ctx, res)
			}
		}
		test(r)
	})
}

func (r *fixture) with(f func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f()
}

func locked[T any](r *fixture, field *T) (value T) {
	r.with(func() { value = *field })
	return value
}

func (r *fixture) Write(p []byte) (n int, err error) {
	r.with(func() { n, err = r.log.Write(p) })
	return n, err
}

func (r *fixture) logged() (s string) {
	r.with(func() { s = r.log.String() })
	return s
}

func (r *fixture) deleted() []ledger.Resource { return slices.Clone(locked(r, &r.deletes)) }

func (r *fixture) hookList(f func(ctx context.Context, kind, owner string, list listFunc) ([]ledger.Resource, error)) {
	r.with(func() { r.onList = f })
}

func (r *fixture) hookDelete(f func(ctx context.Context, res ledger.Resource, remove deleteFunc) error) {
	r.with(func() { r.onDelete = f })
}

func (r *fixture) hookSwap(f func(ctx context.Context, swap func() error) error) {
	r.with(func() { r.onSwap = f })
}

func (r *fixture) listNothing() {
	r.hookList(func(context.Context, string, string, listFunc) ([]ledger.Resource, error) { return nil, nil })
}

func (r *fixture) failDeletes(err error) {
	r.hookDelete(func(context.Context, ledger.Resource, deleteFunc) error { return err })
}

// A process is a running ledger.
type process struct {
	*ledger.Ledger
	r       *fixture
	root    catacomb.Catacomb
	crashed bool // guarded by r.mu
}

type processStore struct {
	ledger.Store
	p *process
}

func (s processStore) Swap(ctx context.Context, key string, rev int64, value []byte) error {
	if locked(s.p.r, &s.p.crashed) {
		return errCrashed
	}
	swap := func() error { return s.Store.Swap(ctx, key, rev, value) }
	if hook := locked(s.p.r, &s.p.r.onSwap); hook != nil {
		return hook(ctx, swap)
	}
	return swap()
}

func (r *fixture) start() *process {
	r.Helper()
	p := &process{r: r}
	cfg := r.cfg
	cfg.Store = processStore{r.store, p}
	p.Ledger = ledger.New(cfg)
	require.NoError(r, catacomb.Invoke(r.ctx, catacomb.Plan{Name: "root", Site: &p.root, Init: []catacomb.Worker{p.Ledger}}))
	r.Cleanup(func() { _ = catacomb.Stop(context.Background(), &p.root) })
	synctest.Wait()
	return p
}

// crash stops the ledger, and lets it write nothing more.
func (p *process) crash() {
	p.r.with(func() { p.crashed = true })
	assert.NoError(p.r, catacomb.Stop(context.Background(), &p.root))
}

func (p *process) try(owner, kind string, create createFunc) (ledger.Resource, error) {
	return p.Create(p.r.ctx, owner, kind, "main", create)
}

func (p *process) create(owner string, kinds ...string) (last ledger.Resource) {
	p.r.Helper()
	for _, kind := range kinds {
		var err error
		last, err = p.try(owner, kind, p.r.cloud.Create)
		require.NoError(p.r, err)
	}
	return last
}

// crashDuring crashes once create has returned, before that can be recorded.
func (p *process) crashDuring(owner, kind string, create createFunc) {
	p.r.Helper()
	_, err := p.try(owner, kind, func(ctx context.Context, res ledger.Resource) (string, error) {
		defer p.crash()
		return create(ctx, res)
	})
	require.ErrorIs(p.r, err, errCrashed)
}

// release returns how long it took.
func (p *process) release(owner string) time.Duration {
	p.r.Helper()
	start := time.Now()
	require.NoError(p.r, p.releaseWithin(owner, 24*time.Hour))
	return time.Since(start)
}

func (p *process) releaseWithin(owner string, d time.Duration) error {
	ctx, cancel := context.WithTimeout(p.r.ctx, d)
	defer cancel()
	return p.Release(ctx, owner)
}

// stillReleasing checks that Release does not return within d.
func (p *process) stillReleasing(owner string, d time.Duration) error {
	p.r.Helper()
	err := p.releaseWithin(owner, d)
	require.ErrorIs(p.r, err, context.DeadlineExceeded)
	return err
}

func (p *process) owners() []string {
	p.r.Helper()
	owners, err := p.Owners(p.r.ctx)
	require.NoError(p.r, err)
	return owners
}

func (p *process) strayIDs() (ids []string) {
	p.r.Helper()
	strays, err := p.Strays(p.r.ctx)
	require.NoError(p.r, err)
	for _, s := range strays {
		ids = append(ids, s.ID)
	}
	return ids
}

// createOutsideLedger makes a resource directly in the provider.
func (r *fixture) createOutsideLedger(res ledger.Resource) string {
	id, err := r.cloud.Create(context.Background(), res)
	assert.NoError(r, err)
	return id
}

// takesEffectAfter is a create that fails at once, and takes effect after d.
func (r *fixture) takesEffectAfter(d time.Duration) createFunc {
	return func(_ context.Context, res ledger.Resource) (string, error) {
		time.AfterFunc(d, func() { r.createOutsideLedger(res) })
		return "", errDown
	}
}

func fails(err error) createFunc {
	return func(context.Context, ledger.Resource) (string, error) { return "", err }
}

func (r *fixture) neverCalled(context.Context, ledger.Resource) (string, error) {
	r.Error("create was called")
	return "", errDown
}

func (r *fixture) record(key string) string {
	e, err := r.store.Get(r.ctx, key)
	require.NoError(r, err)
	return string(e.Value)
}

func (r *fixture) setRecord(key string, value []byte) {
	e, err := r.store.Get(r.ctx, key)
	require.NoError(r, err)
	require.NoError(r, r.store.Swap(r.ctx, key, e.Rev, value))
}

func (r *fixture) wantNoResources() {
	r.Helper()
	assert.Empty(r, r.cloud.Resources(""))
}

// wantAbout checks that a wait took at least want, and hardly more.
func (r *fixture) wantAbout(want, got time.Duration) {
	r.Helper()
	assert.GreaterOrEqual(r, got, want)
	assert.LessOrEqual(r, got, want+slack)
}

func advance(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inBackground starts f, lets it run until it blocks, and returns its result
// when called.
func inBackground(f func() error) (result func() error) {
	done := make(chan error, 1)
	go func() { done <- f() }()
	synctest.Wait()
	return func() error { return <-done }
}
