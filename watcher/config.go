package watcher

import (
	"context"
	"errors"
	"time"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/retry"
)

// A Source sends events to out until ctx ends or it fails. Returning nil while it
// is still wanted is a failure too: [ErrEnded].
//
// Each call is one run. A source of state should send the whole state first on
// every run, so that the reader learns what was deleted during an outage.
type Source[T any] func(ctx context.Context, out *Sink[T]) error

// A Config describes a watcher to [New].
type Config[T any] struct {
	// Name is the last part of the watcher's path. The default is "watcher".
	Name string

	// Source is required.
	Source Source[T]

	// Merge folds an event into the one that the reader has yet to take, so that
	// Send need not wait. If it is nil, Send waits for the reader.
	//
	// Every event passes through it, one at a time. Pending starts as the zero
	// value and belongs to the watcher, so Merge may change it in place. It must
	// not change next, now or through a later pending. See [Latest] and
	// [MergeDelta].
	Merge func(pending, next T) T

	// Reconnect is the backoff for rerunning a source that fails or panics, unless
	// its error is [retry.Permanent] or dependency.Fatal. A run never starts before
	// the last has returned. If Reconnect is nil, the source's failure is the watcher's.
	Reconnect *retry.Backoff

	// MaxSilence is how long a run may go without a Send or a Heartbeat, from its
	// start, before it is cancelled and fails with [ErrSilent]. Time spent waiting
	// for the reader does not count. 0 is no limit.
	MaxSilence time.Duration
}

func (cfg *Config[T]) check() error {
	if cfg.Source == nil {
		return errors.New("Config.Source is nil")
	}
	if cfg.Reconnect != nil {
		if err := backoff.Fields(*cfg.Reconnect).Check("Config.Reconnect"); err != nil {
			return err
		}
	}
	return backoff.Negative("Config.MaxSilence", cfg.MaxSilence)
}

// New returns an inert watcher: its source first runs when a catacomb takes it. If cfg
// is invalid, that Invoke or Add fails.
func New[T any](cfg Config[T]) *Watcher[T] {
	if cfg.Reconnect != nil {
		cfg.Reconnect = new(*cfg.Reconnect)
	}
	w := newWatcher[T]()
	r := &runner[T]{w: w, cfg: cfg, limiter: backoff.LogLimiter{First: 30 * time.Second, Max: time.Hour}}
	w.describe = r.describe
	w.inert.Init(kind, cfg.Name, r.start)
	return w
}
