package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
)

// quiet keeps the examples' reasons out of the default log.
var quiet = catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))

func ExampleDo() {
	busy := errors.New("volume is busy")
	policy := retry.Policy{
		Attempts: 3,
		Backoff:  retry.Backoff{Initial: time.Millisecond, Jitter: retry.NoJitter},
		OnRetry:  func(p retry.Progress) { fmt.Printf("%s: %s; again in %v\n", p.What, p.Reason, p.Next) },
	}
	err := retry.Do(quiet, "attach volume", policy, func(context.Context) error { return busy })
	fmt.Println(errors.Is(err, retry.ErrExhausted), errors.Is(err, busy))
	// Output:
	// attach volume: volume is busy; again in 1ms
	// attach volume: volume is busy; again in 2ms
	// true true
}

func ExampleValue() {
	throttled := true
	id, err := retry.Value(quiet, "create volume", retry.Policy{Timeout: time.Minute}, func(context.Context) (string, error) {
		if throttled {
			throttled = false
			return "", retry.After(time.Millisecond, errors.New("429 Too Many Requests"))
		}
		return "vol-17", nil
	})
	fmt.Println(id, err)
	// Output: vol-17 <nil>
}

func ExampleUntil() {
	phases := []string{"Pending", "ContainerCreating", "Running"}
	wait := retry.Wait{
		Backoff:    retry.Backoff{Initial: time.Millisecond},
		Stall:      5 * time.Minute,
		OnProgress: func(p retry.Progress) { fmt.Printf("%s: %s\n", p.What, p.Reason) },
	}
	err := retry.Until(quiet, "pod web-0", wait, func(context.Context) (bool, string, error) {
		phase := phases[0]
		phases = phases[1:]
		return phase == "Running", "phase is " + phase, nil
	})
	fmt.Println(err)
	// Output:
	// pod web-0: phase is Pending
	// pod web-0: phase is ContainerCreating
	// <nil>
}

// Only the nearest loop acts on the mark, so an enclosing loop would try again.
func ExamplePermanent() {
	err := retry.Do(quiet, "create volume", retry.Policy{}, func(context.Context) error {
		return retry.Permanent(errors.New("no such zone"))
	})
	if e, ok := errors.AsType[*retry.Error](err); ok {
		fmt.Println(e.Attempts, e.Reason, retry.IsPermanent(err))
	}
	// Output: 1 no such zone false
}

func ExampleBackoff_Delay() {
	b := retry.Backoff{Initial: time.Second, Max: 5 * time.Second, Jitter: retry.NoJitter}
	fmt.Println(b.Delay(1), b.Delay(2), b.Delay(3), b.Delay(4), b.Delay(1_000_000))
	// Output: 1s 2s 4s 5s 5s
}

func ExampleQueue() {
	ctx := catacomb.WithLogger(context.Background(), slog.New(slog.DiscardHandler))
	err := catacomb.Run(ctx, "controller", func(ctx context.Context, c *catacomb.Catacomb) error {
		conflicts := map[string]int{"db": 1}
		done := make(chan struct{})
		q := retry.NewQueue(retry.QueueConfig[string]{
			Name:    "machines",
			Workers: 1,
			Handle: func(_ context.Context, name string) (again time.Duration, err error) {
				if conflicts[name] > 0 {
					conflicts[name]--
					fmt.Println(name, "failed")
					return 0, errors.New("the object has been modified")
				}
				fmt.Println(name, "reconciled")
				if name == "db" {
					close(done)
				}
				return 0, nil
			},
		})
		if err := c.Add(q); err != nil {
			return err
		}
		// The two of "web" merge, and it does not wait for the retry of "db".
		if err := q.Add("db", "web", "web"); err != nil {
			return err
		}
		<-done
		return nil
	})
	fmt.Println(err)
	// Output:
	// db failed
	// web reconciled
	// db reconciled
	// <nil>
}

func ExampleEvery() {
	runs := 0
	err := retry.Every(context.Background(), "renew the token", retry.Schedule{Every: time.Millisecond}, func(context.Context) error {
		if runs++; runs == 3 {
			return retry.Permanent(errors.New("revoked"))
		}
		fmt.Println("renewed")
		return nil
	})
	fmt.Println(err)
	// Output:
	// renewed
	// renewed
	// renew the token: revoked
}
