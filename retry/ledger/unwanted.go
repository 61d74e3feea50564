package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
)

// ReleaseUnwanted calls [Ledger.TryRelease] for each of [Ledger.Owners] that wanted does
// not return, such as a Kubernetes object that went without its finalizer. Call it now
// and then. It returns nil once those releases are stored, and they finish in the background.
//
// It calls wanted once, after it has read the owners, so an owner that comes meanwhile
// is safe, provided that the source of truth has it before its first Create. A release
// cannot be undone: wanted must ask that source and not a cache, and must return all that
// this ledger serves, on any replica, or an error. After an error nothing is released.
// After an empty answer everything is.
//
// An owner that cannot be released does not stop the others. The error is then the first one's.
func (l *Ledger) ReleaseUnwanted(ctx context.Context, wanted func(context.Context) (owners []string, err error)) error {
	if wanted == nil {
		return fmt.Errorf("ledger %q: release unwanted owners: the wanted function is nil", l.cfg.ID)
	}
	owners, err := l.Owners(ctx)
	if err != nil {
		return err
	}
	answer, err := wanted(ctx)
	if err != nil {
		return fmt.Errorf("ledger %q: asking which owners are wanted: %w", l.cfg.ID, err)
	}
	keep := make(map[string]bool, len(answer))
	for _, owner := range answer {
		keep[owner] = true
	}

	var first error
	for _, owner := range owners {
		if keep[owner] {
			continue
		}
		if err := ctx.Err(); err != nil {
			return errors.Join(first, fmt.Errorf("ledger %q: release unwanted owners: %w", l.cfg.ID, err))
		}
		known := l.releasing(owner)
		switch err := l.TryRelease(ctx, owner); {
		case err != nil && !errs.Is(err, ErrPending):
			if first == nil {
				first = err
			}
		case !known:
			lifecycle.Log(ctx, slog.LevelInfo, "releasing an owner that is not wanted", "ledger", l.cfg.ID, "owner", owner)
		}
	}
	return first
}

// releasing reports whether this process is at work on owner's release.
func (l *Ledger) releasing(owner string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.releases[owner]
	return r != nil && r.tombstoned
}
