package errs_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/errs"
)

func TestWhereAMarkIsFound(t *testing.T) {
	plain := errors.New("plain")
	marked := errs.Mark(errs.Permanent, plain)
	consume := func(err error) error { return errs.Consume(errs.Permanent, err) }
	for name, tc := range map[string]struct {
		err  error
		want bool
	}{
		"nil":                      {nil, false},
		"a nil pointer":            {(*fs.PathError)(nil), false},
		"another kind":             {errs.Mark(errs.Fatal, plain), false},
		"under another kind":       {errs.Mark(errs.Fatal, marked), true},
		"wrapped":                  {fmt.Errorf("op: %w", marked), true},
		"joined":                   {errors.Join(plain, marked), true},
		"a first cause":            {&errs.Failure{Errs: []error{marked, plain}}, true},
		"a later cause":            {&errs.Failure{Errs: []error{plain, marked}}, false},
		"in a panic":               {&catacomb.PanicError{Value: marked}, false},
		"in a stuck shutdown":      {&catacomb.StuckError{Cause: marked}, false},
		"consumed":                 {consume(marked), false},
		"consumed in every branch": {consume(errors.Join(marked, marked)), false},
		"under a consumed one":     {consume(errs.Mark(errs.Permanent, marked)), true},
		"over a consumed one":      {errs.Mark(errs.Permanent, consume(marked)), true},
		"another kind consumed":    {errs.Consume(errs.Fatal, marked), true},
		"all consumed":             {errs.ConsumeAll(errs.Mark(errs.Permanent, marked)), false},
	} {
		assert.Equal(t, tc.want, errs.Has(errs.Permanent, tc.err), name)
	}
}

func TestConsumingKeepsTheError(t *testing.T) {
	err := errs.ConsumeAll(errs.Mark(errs.Permanent, fs.ErrExist))
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.EqualError(t, err, fs.ErrExist.Error())
	assert.NoError(t, errs.ConsumeAll(nil))
}

func TestJoinedFloorsAreAllKept(t *testing.T) {
	after := func(d time.Duration) error { return errs.MarkAfter(d, fs.ErrClosed) }
	assert.Equal(t, time.Hour, errs.Delay(errors.Join(after(time.Second), fs.ErrExist, after(time.Hour), after(time.Minute))))
}
