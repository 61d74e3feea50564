package config_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/config"
	"github.com/sexton/sexton/watcher"
	"github.com/sexton/sexton/watcher/watchertest"
)

func TestTheLastGoodConfigStaysInForce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		bad := errors.New("bad config")
		var file watcher.Value[string]
		load := func() (config.Config, error) {
			name := file.Get()
			if name == "" {
				return config.Config{}, bad
			}
			return config.Config{Clusters: map[string]cache.Spec{name: {}}}, nil
		}
		ctx, c := catacombtest.Owner(t)
		_, err := config.Follow(ctx, c, time.Second, load)
		require.ErrorIs(t, err, bad, "there is none at first")

		file.Set("first")
		f, err := config.Follow(ctx, c, time.Second, load)
		require.NoError(t, err)
		configs := f.Watch("test")
		catacombtest.Own(t, configs)
		assert.Contains(t, watchertest.Next(t, configs).Clusters, "first")
		watchertest.Quiet(t, configs, time.Minute)

		file.Set("")
		watchertest.Quiet(t, configs, time.Minute)
		assert.ErrorIs(t, f.Refused(), bad)
		assert.Contains(t, c.Report().String(), "bad config")
		assert.Contains(t, f.Current().Clusters, "first")

		file.Set("second")
		assert.Contains(t, watchertest.Next(t, configs).Clusters, "second")
		synctest.Wait()
		assert.NoError(t, f.Refused())
	})
}
