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
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/retry"
)

// A Manifold tells an engine how to make a value, and from which inputs.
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

	// Filter, if set, replaces the first cause of a run's failure before the engine acts on
	// it, say with [ErrBounce]. The cause is wrapped, so match it with [errors.Is].
	// Returning nil drops it, which leaves [catacomb.ErrEnded] unless the run was asked to
	// stop. Filter also sees the error of a run that was asked to stop, but cannot turn that
	// into a request such as ErrBounce. It may replace a first cause that is [Fatal], but
	// has no say in a later error that is.
	Filter func(error) error

	// Backoff spaces the restarts after failures. If it is zero, the engine's is used.
	Backoff retry.Backoff

	// Attempts is how many failures in a row leave the manifold [Failed].
	// 0 is no limit.
	Attempts int
}

// An AnyManifold is a [Manifold] of any type.
type AnyManifold interface {
	definition(fallback retry.Backoff) (*definition, error)
}

// A definition is an immutable, type-erased manifold, or a set's key and spec.
type definition struct {
	typedName
	policy
	declared []inputDecl // sorted by name
	start    func(context.Context, *catacomb.Catacomb, Inputs) (any, error)
	filter   func(error) error
}

// An inputDecl is a declared input.
type inputDecl struct {
	typedName
	optional bool
}

var errNilKey = errors.New("a key is nil")

func (m Manifold[T]) definition(fallback retry.Backoff) (*definition, error) {
	if m.Key == "" {
		return nil, errors.New("Manifold.Key is empty")
	}
	if m.Start == nil {
		return nil, fmt.Errorf("manifold %q: Manifold.Start is nil", string(m.Key))
	}
	policy, err := newPolicy("Manifold", cmp.Or(m.Backoff, fallback), m.Attempts)
	declared, inputsErr := declareInputs(m.Inputs, m.Optional)
	if err := cmp.Or(err, inputsErr); err != nil {
		return nil, fmt.Errorf("manifold %q: %w", string(m.Key), err)
	}
	start := m.Start
	return &definition{
		typedName: m.Key.describe(),
		policy:    policy,
		declared:  declared,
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
	return policy{backoff.Fields(b), attempts}, nil
}

func declareInputs(required, optional []Input) ([]inputDecl, error) {
	declared := make([]inputDecl, 0, len(required)+len(optional))
	for _, list := range []struct {
		field    string
		inputs   []Input
		optional bool
	}{{"Inputs", required, false}, {"Optional", optional, true}} {
		for i, input := range list.inputs {
			if lifecycle.IsNil(input) || input.describe().name == "" {
				return nil, fmt.Errorf("the key at Manifold.%s[%d] is empty", list.field, i)
			}
			declared = append(declared, inputDecl{input.describe(), list.optional})
		}
	}
	slices.SortFunc(declared, func(a, b inputDecl) int { return strings.Compare(a.name, b.name) })
	declared = slices.Compact(declared)
	for i := 1; i < len(declared); i++ {
		if a, b := declared[i-1], declared[i]; a.name == b.name {
			return nil, cmp.Or(a.check(b.typedName), fmt.Errorf("%q is in both Manifold.Inputs and Optional", a.name))
		}
	}
	return declared, nil
}
