package dependency

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestFloorsAreBoundedAndKeepThoseThatEndLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f floors[int]
		last := time.Now().Add(2 * time.Hour)
		f.keep(-1, last)
		for key := range 3 * maxFloors {
			f.keep(key, time.Now().Add(time.Hour))
		}
		assert.LessOrEqual(t, len(f.until), 2*maxFloors)
		var n node
		f.restore(-1, &n)
		assert.Equal(t, last, n.notBefore)

		time.Sleep(time.Hour)
		f.sweep()
		assert.Empty(t, f.until)
	})
}
