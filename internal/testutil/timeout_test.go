package testutil_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/testutil"
)

func TestLimitIsLongerInABubble(t *testing.T) {
	assert.Equal(t, 10*time.Second, testutil.Timeout())
	synctest.Test(t, func(t *testing.T) { assert.Equal(t, 15*time.Minute, testutil.Timeout()) })
}
