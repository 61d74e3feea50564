package inspect

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/catacomb"
)

type gauge float64

func (gauge) Report() catacomb.Report { return catacomb.Report{Name: "app", State: "running"} }

func TestProblemsKeepsNothingOfARootEvenIfItIsUnequalToItself(t *testing.T) {
	for _, root := range []gauge{1, gauge(math.NaN())} {
		assert.Empty(t, Problems(root))
	}
	for root := range busySources.Range {
		_, kept := root.(gauge)
		assert.False(t, kept, "%v is kept", root)
	}
}
