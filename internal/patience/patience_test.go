package patience_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/patience"
)

func TestLimitIsLongerInABubble(t *testing.T) {
	assert.Equal(t, 10*time.Second, patience.Limit())
	synctest.Test(t, func(t *testing.T) { assert.Equal(t, 15*time.Minute, patience.Limit()) })
}
