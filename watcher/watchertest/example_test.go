package watchertest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

func ExampleFake() {
	t := new(testing.T) // in a test, its own

	var fake watchertest.Fake[string]
	w := watcher.New(watcher.Config[string]{Source: fake.Source, Merge: watcher.Latest[string]})
	var owner catacomb.Catacomb // in a test, catacombtest.Own(t, w)
	if err := catacomb.Invoke(context.Background(), catacomb.Plan{Site: &owner, Init: []catacomb.Worker{w}}); err != nil {
		t.Fatal(err)
	}

	fake.Send(t, "node-1")
	fake.Send(t, "node-2")
	fmt.Println(watchertest.Next(t, w))

	owner.Kill()
	fmt.Println(owner.Wait())
	fmt.Println(fake.Runs())
	// Output:
	// node-2
	// <nil>
	// 1 0
}
