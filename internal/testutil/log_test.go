package testutil_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/testutil"
)

func TestRecorderKeepsEachLoggersAttributesApart(t *testing.T) {
	var log testutil.LogRecorder
	base := log.Logger().With("worker", "a")
	base.WithGroup("g").With("n", 1).Debug("first", slog.Group("h", "for", time.Second))
	base.Warn("second")

	assert.Equal(t, "DEBUG first g.h.for=1s g.n=1 worker=a\nWARN second worker=a\n", log.String())
	assert.Len(t, log.Find("worker=a"), 2)
	assert.Len(t, log.Find("second"), 1)
	assert.Empty(t, log.Find("third"))
}
