package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/errs"
	"github.com/sexton/sexton/internal/lifecycle"
	"github.com/sexton/sexton/internal/pause"
)

const defaultGrace = 10 * time.Second

// check returns why c cannot take a service whose Grace field has this name and value.
func check(c *catacomb.Catacomb, field string, grace time.Duration) error {
	switch {
	case c == nil:
		return errors.New("the catacomb is nil")
	case pause.Closed(c.Dying()):
		return catacomb.ErrDying
	case lifecycle.NodeOf(c).Describe().State == lifecycle.StateInert:
		return catacomb.ErrNotInvoked
	}
	return backoff.Negative(field, grace)
}

// failNow fails c with the path of ctx's task, which has more to do before it returns.
func failNow(ctx context.Context, c *catacomb.Catacomb, err error) {
	c.Fail(errs.Join(fmt.Errorf("%s: %w", lifecycle.ScopeOf(ctx).Path(), err), nil))
}
