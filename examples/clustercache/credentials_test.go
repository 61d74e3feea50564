//go:build unix

package main

import (
	"os"
	"path/filepath"
	"regexp"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
)

func testRefusedCredentials(t *testing.T, env *testEnv) {
	token := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(token, []byte("expired"), 0o600))
	endpoint := env.admin
	endpoint.User.Token, endpoint.User.TokenFile = "", token
	specs := map[string]cache.Spec{"refused": spec(endpoint, env.namespace(t, "a"), configMaps)}

	began := time.Now()
	c := newCache(catacombtest.Context(t), t, specs)

	// The fewest goroutines seen during some restarts: those between two attempts.
	fewestUntil := func(restarts int) int {
		fewest := goroutinesOf(t)
		eventually(t, func(collect *assert.CollectT) {
			fewest = min(fewest, goroutinesOf(t))
			assert.GreaterOrEqual(collect, statusOf(collect, c, "refused").Restarts, restarts)
		})
		return fewest
	}
	fewestUntil(3)
	early := fewestUntil(10)
	fewestUntil(23)
	assert.LessOrEqual(t, fewestUntil(30), early)
	assert.Less(t, early, 5)
	assert.Less(t, size(c.Report()), 5)

	var delays time.Duration
	for failures := range 30 {
		delays += quickBackoff.Delay(failures + 1)
	}
	assert.Greater(t, time.Since(began), delays, "the delays grow")

	snapshot := read(t, c, "refused", configMaps)
	assert.False(t, snapshot.Fresh)
	assert.Contains(t, snapshot.Reason, "the credentials are refused")
	assert.Nil(t, snapshot.Items)

	require.NoError(t, os.WriteFile(token, []byte(env.plane.AdminToken), 0o600))
	awaitFresh(t, c, "refused", "a")
	assert.Positive(t, goroutinesOf(t), "the count sees this test's goroutines")
}

// goroutinesOf counts those started under the test's context, client-go's included.
func goroutinesOf(t *testing.T) (n int) {
	var profile strings.Builder
	assert.NoError(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	group := regexp.MustCompile(`(?m)^(\d+) @.*\n# labels: .*"` + regexp.QuoteMeta(t.Name()) + `#`)
	for _, match := range group.FindAllStringSubmatch(profile.String(), -1) {
		count, _ := strconv.Atoi(match[1])
		n += count
	}
	return n
}

func size(r catacomb.Report) int {
	n := 1
	for _, child := range r.Children {
		n += size(child)
	}
	return n
}

func testForbidden(t *testing.T, env *testEnv) {
	namespace := env.namespace(t, "a")
	c := newCache(catacombtest.Context(t), t, map[string]cache.Spec{"guest": spec(env.guest, namespace, configMaps)})
	eventually(t, func(t *assert.CollectT) {
		assert.Contains(t, read(t, c, "guest", configMaps).Reason, `cannot list resource "configmaps"`)
	})

	env.allow(t, namespace, "list", configMaps, "list")
	eventually(t, func(t *assert.CollectT) {
		snapshot := read(t, c, "guest", configMaps)
		assert.Contains(t, snapshot.Reason, `cannot watch resource "configmaps"`)
		assert.Equal(t, []string{"a"}, names(snapshot))
	})
	assert.Zero(t, read(t, c, "guest", configMaps).AsOf, "it was not fresh even for a moment")

	env.allow(t, namespace, "watch", configMaps, "watch")
	awaitFresh(t, c, "guest", "a")
	status := statusOf(t, c, "guest")
	assert.Zero(t, status.Restarts, "a resource fails alone")
	assert.Positive(t, status.Resources[0].Restarts)
}
