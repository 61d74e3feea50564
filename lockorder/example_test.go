//go:build !lockorder_off

package lockorder_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/lockorder"
	"github.com/sexton/sexton/retry"
)

func printViolation(v lockorder.Violation) { fmt.Println(v.Kind, v.Locks) }

type Cache struct {
	mu      lockorder.RWMutexOf[Cache]
	version int
}

type Cluster struct {
	mu      lockorder.MutexOf[Cluster]
	version int
}

// The two orders run one after the other, on different clusters, and nothing
// blocks. The deadlock that they could cause is reported all the same.
func Example() {
	defer isolate()()
	defer lockorder.SetHandler(printViolation)()
	var cache Cache
	var east, west Cluster

	cache.mu.Lock()
	east.mu.Lock()
	east.version = cache.version
	east.mu.Unlock()
	cache.mu.Unlock()

	west.mu.Lock()
	cache.mu.RLock()
	west.version = cache.version
	cache.mu.RUnlock()
	west.mu.Unlock()
	// Output: Inversion [lockorder_test.Cluster lockorder_test.Cache]
}

type Bank struct{ mu lockorder.MutexOf[Bank] }

type Account struct{ mu lockorder.MutexOf[Account] }

func ExampleBefore() {
	defer isolate()()
	defer lockorder.SetHandler(printViolation)()
	lockorder.Before[Bank, Account]()

	var bank Bank
	var account Account
	account.mu.Lock()
	defer account.mu.Unlock()
	bank.mu.Lock()
	defer bank.mu.Unlock()
	// Output: Inversion [lockorder_test.Account lockorder_test.Bank]
}

func ExampleAssertNoneHeld() {
	defer isolate()()
	defer lockorder.SetHandler(printViolation)()
	notify := func() {
		lockorder.AssertNoneHeld("calling the subscribers")
	}

	var cluster Cluster
	notify()
	cluster.mu.Lock()
	notify()
	cluster.mu.Unlock()
	// Output: Held [lockorder_test.Cluster]
}

func ExampleMutex_Disown() {
	var mu lockorder.Mutex
	mu.Lock()
	mu.Disown()
	go func() {
		defer mu.Unlock()
		fmt.Println("flushed")
	}()

	mu.Lock() // without Disown, this could be a Reentry
	defer mu.Unlock()
	fmt.Println("next")
	// Output:
	// flushed
	// next
}

// A handler that panics on a Deadlock fails the worker that closed the ring. Its
// deferred unlocks free the others, and the engine starts it again.
func ExampleSetHandler_restart() {
	defer isolate()()
	defer lockorder.SetHandler(func(v lockorder.Violation) {
		if v.Kind == lockorder.Deadlock {
			panic(v)
		}
	})()

	var cache Cache
	var cluster Cluster
	var bothHold sync.WaitGroup // makes the first runs meet, as bad luck would
	bothHold.Add(2)
	restarted := make(chan bool, 2)

	worker := func(key dependency.Key[bool], first, second sync.Locker) dependency.Manifold[bool] {
		runs := 0
		work := func(context.Context) error {
			runs++
			first.Lock()
			defer first.Unlock()
			if runs == 1 {
				bothHold.Done()
				bothHold.Wait()
			}
			second.Lock()
			defer second.Unlock()
			restarted <- runs > 1
			return nil
		}
		return dependency.Manifold[bool]{
			Key: key,
			Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (bool, error) {
				return true, c.Go("update", work)
			},
		}
	}

	ctx := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))
	engine, err := dependency.NewEngine(ctx, dependency.Config{
		Name:    "controller",
		Backoff: retry.Backoff{Initial: time.Millisecond},
	})
	if err != nil {
		log.Fatal(err)
	}
	err = engine.Install(worker("settings", &cache.mu, &cluster.mu), worker("events", &cluster.mu, &cache.mu))
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println("one worker finished; restarted:", <-restarted)
	fmt.Println("the other finished; restarted:", <-restarted)
	fmt.Println(catacomb.Stop(ctx, engine))
	// Output:
	// one worker finished; restarted: false
	// the other finished; restarted: true
	// <nil>
}
