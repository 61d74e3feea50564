package marker_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/marker"
)

func TestWhereAMarkIsFound(t *testing.T) {
	plain := errors.New("plain")
	marked := marker.Wrap(marker.Permanent, plain)
	spend := func(err error) error { return marker.Spend(marker.Permanent, err) }
	for name, tc := range map[string]struct {
		err  error
		want bool
	}{
		"nil":                   {nil, false},
		"a nil pointer":         {(*fs.PathError)(nil), false},
		"another kind":          {marker.Wrap(marker.Fatal, plain), false},
		"under another kind":    {marker.Wrap(marker.Fatal, marked), true},
		"wrapped":               {fmt.Errorf("op: %w", marked), true},
		"joined":                {errors.Join(plain, marked), true},
		"a first cause":         {&core.Failure{Errs: []error{marked, plain}}, true},
		"a later cause":         {&core.Failure{Errs: []error{plain, marked}}, false},
		"in a panic":            {&catacomb.PanicError{Value: marked}, false},
		"in a stuck shutdown":   {&catacomb.StuckError{Cause: marked}, false},
		"spent":                 {spend(marked), false},
		"spent in every branch": {spend(errors.Join(marked, marked)), false},
		"under a spent one":     {spend(marker.Wrap(marker.Permanent, marked)), true},
		"over a spent one":      {marker.Wrap(marker.Permanent, spend(marked)), true},
		"another kind spent":    {marker.Spend(marker.Fatal, marked), true},
		"all spent":             {marker.SpendAll(marker.Wrap(marker.Permanent, marked)), false},
	} {
		assert.Equal(t, tc.want, marker.Has(marker.Permanent, tc.err), name)
	}
}

func TestSpendingKeepsTheError(t *testing.T) {
	err := marker.SpendAll(marker.Wrap(marker.Permanent, fs.ErrExist))
	assert.ErrorIs(t, err, fs.ErrExist)
	assert.EqualError(t, err, fs.ErrExist.Error())
	assert.NoError(t, marker.SpendAll(nil))
}

func TestJoinedFloorsAreAllKept(t *testing.T) {
	after := func(d time.Duration) error { return &marker.Mark{Kind: marker.After, Delay: d, Err: fs.ErrClosed} }
	assert.Equal(t, time.Hour, marker.Floor(errors.Join(after(time.Second), fs.ErrExist, after(time.Hour), after(time.Minute))))
}
