package ledger

import (
	"runtime"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/testutil"
)

func TestTheMemoryOfABurstOfReleasesIsGivenBack(t *testing.T) {
	const owners = 50_000
	l := New(Config{})
	before := testutil.LiveHeap()
	for i := range owners {
		l.finished[strconv.Itoa(i)] = finishedRelease{} // long ago
	}
	l.forgetFinished()
	assert.Less(t, (testutil.LiveHeap()-before)/owners, int64(10), "bytes kept for each owner")
	runtime.KeepAlive(l)
}
