package errs_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/errs"
)

var errA, errB, errC = errors.New("a"), errors.New("b"), errors.New("c")

func TestWalkIsDepthFirstAndSkipsWhatItIsToldTo(t *testing.T) {
	skipped := fmt.Errorf("skipped %w", errC)
	var leaves []error
	errs.Walk(errors.Join(fmt.Errorf("%w", errA), skipped, (*fs.PathError)(nil), errB), func(err error, leaf bool) bool {
		if leaf {
			leaves = append(leaves, err)
		}
		return err != skipped //nolint:errorlint // this very one
	})
	assert.Equal(t, []error{errA, (*fs.PathError)(nil), errB}, leaves)
}

type noBranches struct{}

func (noBranches) Error() string   { return "data lost" }
func (noBranches) Unwrap() []error { return []error{nil, nil} }

func TestAnEndIsCleanOnlyIfEveryBranchIs(t *testing.T) {
	assert.True(t, errs.IsClean(errors.Join(fmt.Errorf("read: %w", context.Canceled), errs.ErrDying)))
	for _, err := range []error{
		nil, errors.Join(context.Canceled, errA), (*fs.PathError)(nil), noBranches{},
		&errs.PanicError{Value: context.Canceled}, errs.Join(context.Canceled, nil),
	} {
		assert.False(t, errs.IsClean(err), "%v", err)
	}
}

func TestSplitFindsTheFirstCauseThroughNestedFailures(t *testing.T) {
	first, later := errs.Split(&errs.Failure{Errs: []error{&errs.Failure{Errs: []error{errA, errB}, Dropped: 2}, errC}, Dropped: 1})
	assert.Equal(t, errA, first)
	assert.EqualError(t, errs.Join(nil, later), "b; also c; and 3 more")

	wrapped := fmt.Errorf("one cause: %w", errs.Join(errA, []error{errB}))
	first, later = errs.Split(wrapped)
	assert.Equal(t, wrapped, first)
	assert.Empty(t, later)
}

func TestAMarkOnEveryBranch(t *testing.T) {
	marked := errs.Mark(errs.NotCreated, errA)
	assert.True(t, errs.HasOnEveryBranch(errs.NotCreated, errors.Join(marked, fmt.Errorf("again: %w", marked))))
	assert.False(t, errs.HasOnEveryBranch(errs.NotCreated, errors.Join(marked, errs.Mark(errs.Permanent, errB))))
	assert.False(t, errs.HasOnEveryBranch(errs.NotCreated, errs.Consume(errs.NotCreated, marked)))
}
