package ledger_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLogIsBoundedWhileReleasesTrickleIn(t *testing.T) {
	const owners = 80
	for _, settle := range []time.Duration{10 * time.Millisecond, time.Second, 10 * time.Second} {
		withFixture(t, func(r *fixture) {
			for i := range r.cfg.Kinds {
				r.cfg.Kinds[i].Settle = settle
			}
			p := r.start()
			for i := range owners {
				p.tryRelease(strconv.Itoa(i))
				advance(3 * time.Second)
			}
			assert.Less(r, strings.Count(r.logged(), "msg=releasing"), 25, settle)
			assert.Less(r, strings.Count(r.logged(), "msg=released"), 25, settle)

			p.create("failing", vm)
			r.failDeletes(errDown)
			_ = p.stillReleasing("failing", 2*time.Second)
			assert.Contains(r, r.logged(), "level=WARN msg=releasing", "a failure is not held back")
			r.hookDelete(nil)
			p.release("failing")

			advance(10 * time.Minute)
			total := 0
			for _, m := range regexp.MustCompile(`msg=released .*owners=(\d+)`).FindAllStringSubmatch(r.logged(), -1) {
				n, err := strconv.Atoi(m[1])
				require.NoError(r, err)
				total += n
			}
			assert.Equal(r, owners+1, total, "every release is counted")
		})
	}
}
