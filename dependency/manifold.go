package dependency

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/retry"
)

// A Manifold tells an engine how to make a value, and what that takes.
type Manifold[T any] struct {
	Key Key[T]

	// Inputs must all be running before Start is called. Optional ones are not
	// waited for. A change in either kind restarts the manifold.
	Inputs   []Input
	Optional []Input

	// Start begins a run. Whatever it gives to c is stopped when the run ends,
	// or if Start fails, and ctx lives as long as c. Start may block, as a gate or
	// a leader election does; the dependents wait.
	//
	// If the value is a [catacomb.Worker], and is not one of the inputs, the run
	// owns it and ends with it. Any other value is good until c dies.
	Start func(ctx context.Context, c *catacomb.Catacomb, in Inputs) (T, error)

	// Filter, if set, replaces the first cause of a run's failure before the
	// engine looks at it, say with [ErrBounce]. The cause is wrapped, so match it
	// with [errors.Is]. Nil drops it, which leaves [catacomb.ErrEnded] if nobody
	// asked the run to end. Filter also sees the error of a run that was asked
	// to, which it cannot turn into a request such as ErrBounce.
	Filter func(error) error

	// Backoff spaces the restarts after failures. If it is zero, the engine's is used.
	Backoff retry.Backoff

	// Attempts is how many failures in a row leave the manifold [Failed].
	// 0 is no limit.
	Attempts int
}

// An AnyManifold is a [Manifold] of any type.
type AnyManifold interface {
	recipe(fallback retry.Backoff) (*recipe, error)
}

// A recipe is a manifold, or a set's key and spec, with the types taken out.
// It does not change once it is installed.
type recipe struct {
	typedName
	policy
	needs  []need // sorted by name
	start  func(context.Context, *catacomb.Catacomb, Inputs) (any, error)
	filter func(error) error
}

// A need is an input as declared.
type need struct {
	typedName
	optional bool
}

var errNilKey = errors.New("a key is nil")

func (m Manifold[T]) recipe(fallback retry.Backoff) (*recipe, error) {
	if m.Key == "" {
		return nil, errors.New("Manifold.Key is empty")
	}
	if m.Start == nil {
		return nil, fmt.Errorf("manifold %q: Manifold.Start is nil", string(m.Key))
	}
	policy, err := newPolicy("Manifold", cmp.Or(m.Backoff, fallback), m.Attempts)
	needs, needsErr := needsOf(m.Inputs, m.Optional)
	if err := cmp.Or(err, needsErr); err != nil {
		return nil, fmt.Errorf("manifold %q: %w", string(m.Key), err)
	}
	start := m.Start
	return &recipe{
		typedName: m.Key.describe(),
		policy:    policy,
		needs:     needs,
		filter:    m.Filter,
		start: func(ctx context.Context, c *catacomb.Catacomb, in Inputs) (any, error) {
			return start(ctx, c, in)
		},
	}, nil
}

func newPolicy(config string, b retry.Backoff, attempts int) (policy, error) {
	if err := cmp.Or(backoff.Fields(b).Check("Backoff"), backoff.Negative("Attempts", attempts)); err != nil {
		return policy{}, fmt.Errorf("%s.%w", config, err)
	}
	return policy{b, attempts}, nil
}

func needsOf(required, optional []Input) ([]need, error) {
	needs := make([]need, 0, len(required)+len(optional))
	for _, list := range []struct {
		field    string
		inputs   []Input
		optional bool
	}{{"Inputs", required, false}, {"Optional", optional, true}} {
		for i, input := range list.inputs {
			if core.IsNil(input) || input.describe().name == "" {
				return nil, fmt.Errorf("the key at Manifold.%s[%d] is empty", list.field, i)
			}
			needs = append(needs, need{input.describe(), list.optional})
		}
	}
	slices.SortFunc(needs, func(a, b need) int { return strings.Compare(a.name, b.name) })
	needs = slices.Compact(needs)
	for i := 1; i < len(needs); i++ {
		if a, b := needs[i-1], needs[i]; a.name == b.name {
			return nil, cmp.Or(a.check(b.typedName), fmt.Errorf("%q is in both Manifold.Inputs and Optional", a.name))
		}
	}
	return needs, nil
}
