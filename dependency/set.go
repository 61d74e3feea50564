package dependency

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/retry"
)

// A SetConfig describes a set to [NewSet]. K is the type of its keys, S of the
// spec that each is started from, and T of the value that each run makes.
type SetConfig[K comparable, S, T any] struct {
	// Name is the last part of the set's path. The default is "set". A member's
	// name is its key, as [fmt.Sprint] gives it. A pointer with no String method
	// is named by its address.
	Name string

	// Start begins a member's run, as [Manifold.Start] does.
	Start func(ctx context.Context, c *catacomb.Catacomb, key K, spec S) (T, error)

	// Equal says whether a new spec is the same as the old, and so needs no
	// restart. The default is [reflect.DeepEqual], for which a spec that holds a func
	// or a NaN differs even from itself; such a spec is logged.
	Equal func(a, b S) bool

	// Backoff spaces a member's restarts after failures.
	Backoff retry.Backoff

	// Attempts is how many failures in a row leave a member [Failed].
	// 0 is no limit.
	Attempts int

	// Filter, if set, replaces the first cause of a member's failure, as
	// [Manifold.Filter] does.
	Filter func(error) error

	// MaxStarting is how many calls of Start may be in progress at once. Other members
	// are [Waiting], and start in the order in which they became due. 0 is no limit.
	MaxStarting int
}

// A Set keeps a run going for each of its keys: a worker for each tenant, cluster
// or machine. A member fails and is restarted alone, as a manifold is, with its
// spec as its only input. Two runs of one key never overlap, even across
// [Set.Delete] and [Set.Put].
//
// A Set is an inert [catacomb.Worker]: until a catacomb takes it, its methods
// return [catacomb.ErrUnregistered]. They are safe for concurrent use. Put,
// Delete, Sync and Restart do not block and are safe under a lock, and once one
// has returned, Get no longer gives the old run.
type Set[K comparable, S, T any] struct {
	handle
	inert  lifecycle.Inert
	cfg    SetConfig[K, S, T]
	policy policy

	s supervisor

	// These are guarded by s.mu.
	members map[K]*member[S]
	floors  floors[K]
	renamed int // members so far whose keys printed like another's
}

// A member is a key's node, for as long as that is in the graph.
type member[S any] struct {
	*node
	spec S // that node.def was made from
}

// NewSet returns an empty set. A bad config fails its registration.
func NewSet[K comparable, S, T any](cfg SetConfig[K, S, T]) *Set[K, S, T] {
	if cfg.Equal == nil {
		cfg.Equal = func(a, b S) bool { return reflect.DeepEqual(a, b) }
	}
	s := &Set[K, S, T]{cfg: cfg, members: make(map[K]*member[S])}
	s.s.isSet, s.s.turns.limit = true, cfg.MaxStarting
	s.handle = lifecycle.NewHandle(s, &s.s.c, &s.inert)
	s.inert.Init("set", cfg.Name, s.start)
	return s
}

func (s *Set[K, S, T]) start(ctx context.Context) (err error) {
	if s.cfg.Start == nil {
		return errors.New("SetConfig.Start is nil")
	}
	if s.policy, err = newPolicy("SetConfig", s.cfg.Backoff, s.cfg.Attempts); err != nil {
		return err
	}
	if err := backoff.Negative("SetConfig.MaxStarting", s.cfg.MaxStarting); err != nil {
		return err
	}
	return s.s.invoke(ctx, s.inert.Name())
}

// Kill stops all of the members, together.
func (s *Set[K, S, T]) Kill() { s.s.c.Kill() }

// Wait blocks until every run has ended. It returns a [Fatal] error, and the
// errors from stopping and cleaning up at shutdown.
func (s *Set[K, S, T]) Wait() error { return s.s.withFatal(s.inert.Wait(&s.s.c)) }

// Report has a child for each member, in order of name, whose state is a [State].
func (s *Set[K, S, T]) Report() catacomb.Report {
	r := s.s.report()
	r.Name = s.inert.Name()
	return r
}

// Status returns the status of each member. One that was deleted is there until
// its run has ended.
func (s *Set[K, S, T]) Status() map[K]Status {
	now := time.Now()
	s.s.mu.Lock()
	defer s.s.mu.Unlock()
	statuses := make(map[K]Status, len(s.members))
	for key, m := range s.members {
		statuses[key] = m.status(now)
	}
	return statuses
}

// Put adds a key, or restarts it if its spec has changed. The spec must not be
// changed afterwards.
func (s *Set[K, S, T]) Put(key K, spec S) error { return s.apply(map[K]S{key: spec}, false) }

// Sync makes the set hold exactly these keys: it puts each, and deletes the others.
func (s *Set[K, S, T]) Sync(specs map[K]S) error { return s.apply(specs, true) }

// Delete removes a key, and does not wait for its run to end. An absent key gives
// [ErrNotInstalled].
func (s *Set[K, S, T]) Delete(key K) error { return s.change(key, s.s.uninstall) }

// Restart stops a member and starts it again with its failure count reset. It also
// restarts one that is [BackingOff], [Resting] or [Failed], and it alone overrides a
// [retry.After].
func (s *Set[K, S, T]) Restart(key K) error { return s.change(key, s.s.restart) }

// Get returns a member's value. It waits until the member is running, through
// any backoff. It fails at once if the member is [Failed] or the set is dying,
// and with [ErrNotInstalled] if the key is absent.
//
// The value is good only as long as its run, which may end at any time.
func (s *Set[K, S, T]) Get(ctx context.Context, key K) (T, error) {
	var value any
	name, err := s.checkKey(key)
	if err == nil {
		value, err = s.s.get(ctx, name, func() (*node, error) { return s.find(key, name) })
	}
	typed, _ := value.(T)
	return typed, err
}

// checkKey checks that the set is registered and the key valid, and returns the key's name.
// That may call a String method, so it must not be called with mu held.
func (s *Set[K, S, T]) checkKey(key K) (name string, err error) {
	if err := s.inert.Check(); err != nil {
		return "", err
	}
	name = lifecycle.KeyName(key)
	if key != key { // NaN
		return "", fmt.Errorf("%v: key %s is not equal to itself", &s.inert, name)
	}
	return name, nil
}

// find is called with the lock held.
func (s *Set[K, S, T]) find(key K, name string) (*node, error) {
	if m := s.members[key]; m != nil && m.isInstalled() {
		return m.node, nil
	}
	return nil, s.s.errorf("%s is %w", name, ErrNotInstalled)
}

func (s *Set[K, S, T]) change(key K, f func(*node)) error {
	name, err := s.checkKey(key)
	if err != nil {
		return err
	}
	if err := s.s.lock(); err != nil {
		return err
	}
	defer s.s.unlock()
	n, err := s.find(key, name)
	if err == nil {
		f(n)
	}
	return err
}

// A specUpdate is a spec to put, and how it compares with the current one.
type specUpdate[K comparable, S any] struct {
	key       K
	name      string
	spec, old S
	against   *definition // that old came from
	compared  bool
	same      bool
	unequal   bool // to itself
}

// apply puts the specs atomically. Equal is user code, so it is called with mu released,
// and again if a spec has changed meanwhile.
func (s *Set[K, S, T]) apply(specs map[K]S, exactly bool) error {
	if err := s.inert.Check(); err != nil {
		return err
	}
	updates := make([]specUpdate[K, S], 0, len(specs))
	for key, spec := range specs {
		name, err := s.checkKey(key)
		if err != nil {
			return err
		}
		updates = append(updates, specUpdate[K, S]{key: key, name: name, spec: spec, compared: true})
	}
	for {
		if err := s.s.lock(); err != nil {
			return err
		}
		if s.refresh(updates) {
			break
		}
		s.s.mu.Unlock()
		for i := range updates {
			if u := &updates[i]; !u.compared {
				u.same, u.compared = s.cfg.Equal(u.old, u.spec), true
				u.unequal = !u.same && !s.cfg.Equal(u.spec, u.spec)
			}
		}
	}
	defer s.s.unlock()

	if exactly {
		for key, m := range s.members {
			if _, keep := specs[key]; !keep && m.isInstalled() {
				s.s.uninstall(m.node)
			}
		}
	}
	for _, u := range updates {
		if !u.same {
			s.put(u.key, u.name, u.spec, u.unequal)
		}
	}
	return nil
}

// refresh reports whether each update has been compared with the current spec.
func (s *Set[K, S, T]) refresh(updates []specUpdate[K, S]) bool {
	fresh := true
	for i := range updates {
		u := &updates[i]
		if m := s.members[u.key]; m == nil || !m.isInstalled() {
			u.against, u.same = nil, false
		} else if m.def != u.against {
			u.against, u.old, u.compared, fresh = m.def, m.spec, false, false
		}
	}
	return fresh
}

// put is called with the lock held.
func (s *Set[K, S, T]) put(key K, name string, spec S, unequal bool) {
	def := &definition{
		policy: s.policy,
		filter: s.cfg.Filter,
		start: func(ctx context.Context, c *catacomb.Catacomb, _ Inputs) (any, error) {
			if unequal { // logged here, since Put does not wait for the log
				// A spec may hold secrets, so only its type is given.
				lifecycle.LogRepeated(ctx, slog.LevelWarn, "spec is not equal to itself, so each Put or Sync restarts it",
					"type", fmt.Sprintf("%T", spec), "advice", "set SetConfig.Equal to leave out its funcs and NaNs")
			}
			return s.cfg.Start(ctx, c, key, spec)
		},
	}
	m := s.members[key]
	if m == nil {
		m = new(member[S])
		s.members[key], def.name = m, name
		for s.s.nodes[def.name] != nil { // different keys can print alike
			s.renamed++
			def.name = fmt.Sprintf("%s#%d", name, s.renamed+1)
		}
	} else {
		def.name = m.name
	}

	m.spec = spec
	if m.node != nil && m.isInstalled() {
		m.def = def
		why := change{kind: specChanged}
		if unequal {
			why.kind = specUnequal
		}
		s.s.invalidate(m.node, why)
		return
	}
	nodes, _ := s.s.install(def) // with a free name and no inputs, it cannot fail
	m.node = nodes[0]
	s.floors.restore(key, m.node)
	m.onRemove = func(n *node) {
		delete(s.members, key)
		s.floors.keep(key, n.notBefore)
	}
}
