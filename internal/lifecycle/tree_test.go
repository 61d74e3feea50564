package lifecycle

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestSlowStopsShareAProfileWhileItIsRecent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var shared tree
		first := shared.recentProfile()
		time.Sleep(2 * time.Second)
		assert.Same(t, first, shared.recentProfile())
		time.Sleep(time.Second)
		assert.NotSame(t, first, shared.recentProfile())
	})
}
