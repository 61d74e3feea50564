package dependency

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Key names a manifold and gives the type of its value:
//
//	const API dependency.Key[*Client] = "api"
type Key[T any] string

// An Input is a [Key] of any type.
type Input interface {
	describe() typedName
}

// A typedName is a Key with its type parameter as a reflect.Type.
type typedName struct {
	name string
	typ  reflect.Type
}

func (k Key[T]) describe() typedName { return typedName{string(k), reflect.TypeFor[T]()} }

// From returns the value of a required input. It panics if the manifold did not
// declare k, which fails the run.
func (k Key[T]) From(in Inputs) T {
	value, ok := k.Lookup(in)
	if !ok {
		panic(fmt.Errorf("input %q is optional and is not running: use Lookup", string(k)))
	}
	return value
}

// Lookup returns the value of an optional input, and whether it is running. It
// panics if the manifold did not declare k, which fails the run.
func (k Key[T]) Lookup(in Inputs) (T, bool) {
	i, found := slices.BinarySearchFunc(in.declared, string(k), func(n inputDecl, name string) int {
		return strings.Compare(n.name, name)
	})
	if !found {
		panic(fmt.Errorf("input %q is not declared: list it in the manifold's Inputs or Optional", string(k)))
	}
	if err := in.declared[i].check(k.describe()); err != nil {
		panic(err)
	}
	value, _ := in.values[i].value.(T) // a nil interface is a value too
	return value, in.values[i].present
}

// Get returns the manifold's value, for code that the engine does not run. It
// waits until the manifold is installed and running, through any backoff. It
// fails at once if the manifold is [Failed] or the engine is dying. With a
// context that has ended it does not wait: it gives the value if there is one,
// and otherwise the reason, as an HTTP handler would want.
//
// The value is good only as long as its run, which may end at any time.
func (k Key[T]) Get(ctx context.Context, e *Engine) (T, error) {
	value, err := e.s.get(ctx, string(k), func() (*node, error) { return e.find(k.describe(), (*node).isInstalled) })
	typed, _ := value.(T)
	return typed, err
}

// check returns an error if other is the same name with another type.
func (t typedName) check(other typedName) error {
	if t.typ != other.typ {
		return fmt.Errorf("key %q is used with two types, %v and %v", t.name, t.typ, other.typ)
	}
	return nil
}

// Inputs holds the values of a manifold's inputs as they were when its run
// began. Read them with [Key.From] and [Key.Lookup].
type Inputs struct {
	declared []inputDecl // sorted by name
	values   []inputValue
}

type inputValue struct {
	value   any
	present bool
}
