package ledger

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheMemoryOfABurstOfReleasesIsGivenBack(t *testing.T) {
	const owners = 50_000
	heap := func() int64 {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	l := New(Config{})
	before := heap()
	for i := range owners {
		l.finished[strconv.Itoa(i)] = finishedRelease{} // long ago
	}
	l.forgetFinished()
	assert.Less(t, (heap()-before)/owners, int64(10), "bytes kept for each owner")
	runtime.KeepAlive(l)
}
