package bench

import (
	"context"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
)

// BenchmarkRetrySucceedsAtOnce is the price of wrapping a call that works.
func BenchmarkRetrySucceedsAtOnce(b *testing.B) {
	ctx := b.Context()
	policy := retry.Policy{Attempts: 5, Backoff: retry.Backoff{Initial: time.Second}}
	b.Run("sexton/Do", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if err := retry.Do(ctx, "call", policy, func(context.Context) error { return nil }); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("sexton/Do in a worker", func(b *testing.B) {
		b.ReportAllocs()
		err := catacomb.Run(ctx, "worker", func(ctx context.Context, _ *catacomb.Catacomb) (err error) {
			for i := 0; i < b.N && err == nil; i++ {
				err = retry.Do(ctx, "call", policy, func(context.Context) error { return nil })
			}
			return err
		})
		if err != nil {
			b.Fatal(err)
		}
	})
	b.Run("sexton/Value", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := retry.Value(ctx, "call", policy, func(context.Context) (int, error) { return 1, nil }); err != nil {
				b.Fatal(err)
			}
		}
	})
	b.Run("cenkalti", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			// Its default backoff, since one has state and cannot be shared by callers.
			if _, err := backoff.Retry(ctx, func() (int, error) { return 1, nil }, backoff.WithMaxTries(5)); err != nil {
				b.Fatal(err)
			}
		}
	})
}
