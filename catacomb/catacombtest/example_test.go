package catacombtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
)

// Died collects an error that the test expects, so Own does not fail the test
// for it.
func ExampleDied() {
	inTest(func(t testing.TB) {
		var cache catacomb.Catacomb
		err := catacomb.Invoke(catacombtest.Context(t), catacomb.Plan{
			Name: "cache",
			Site: &cache,
			Work: func(context.Context) error { return errors.New("credentials expired") },
		})
		if err != nil {
			t.Fatalf("starting the cache: %v", err)
		}
		catacombtest.Own(t, &cache)

		fmt.Println(catacombtest.Died(t, &cache))
	})
	// Output: cache: credentials expired
}

// An error that nobody collected fails the test.
func ExampleOwn() {
	inTest(func(t testing.TB) {
		var cache catacomb.Catacomb
		err := catacomb.Invoke(catacombtest.Context(t), catacomb.Plan{
			Name: "cache",
			Site: &cache,
			Work: func(context.Context) error { return errors.New("credentials expired") },
		})
		if err != nil {
			t.Fatalf("starting the cache: %v", err)
		}
		catacombtest.Own(t, &cache)
	})
	// Output: the worker failed: cache: credentials expired
}
