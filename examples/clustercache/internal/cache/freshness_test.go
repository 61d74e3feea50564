package cache

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/retry"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

var noon = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func TestFreshTakesAnOpenWatchAndARecentProbe(t *testing.T) {
	up, down := probeState{lastSuccess: noon}, probeState{lastSuccess: noon, staleReason: "refused"}
	unlisted := watchState{staleReason: "listing"}
	assert.Equal(t, Freshness{Fresh: true, AsOf: noon}, freshness(up, watchState{}, noon.Add(probeEvery+2*probeTimeout)))
	assert.Equal(t, Freshness{Reason: "listing"}, freshness(up, unlisted, noon))
	assert.Equal(t, Freshness{Reason: "refused", AsOf: noon}, freshness(down, watchState{}, noon))
	assert.Equal(t, Freshness{Reason: "refused"}, freshness(down, unlisted, noon))
}

func TestAProbeThatNeverReturnsIsStaleWithin15Seconds(t *testing.T) {
	got := freshness(probeState{lastSuccess: noon}, watchState{}, noon.Add(15*time.Second))
	assert.False(t, got.Fresh)
	assert.Contains(t, got.Reason, "nothing heard")
}

func TestAWatchThatIsSlowToReopenIsStale(t *testing.T) {
	watch, soon, late := watchState{reopening: noon}, noon.Add(time.Second), noon.Add(time.Minute)
	assert.Equal(t, Freshness{Fresh: true, AsOf: noon}, freshness(probeState{lastSuccess: soon}, watch, soon))
	assert.Equal(t, Freshness{Reason: "the server has not reopened its watch", AsOf: noon}, freshness(probeState{lastSuccess: late}, watch, late))
}

func TestStaleDataKeepsItsAgeWhenTheServerAnswers(t *testing.T) {
	later := probeState{lastSuccess: noon.Add(time.Hour)}
	watch := watchState{}.stale(probeState{lastSuccess: noon}, "ended").stale(later, "forbidden")
	assert.Equal(t, Freshness{Reason: "forbidden", AsOf: noon}, freshness(later, watch, later.lastSuccess))
}

func TestAClusterIsAsFreshAsItsStalestResource(t *testing.T) {
	up := probeState{lastSuccess: noon.Add(time.Hour)}
	resources := []ResourceStatus{
		{Name: "v1/pods", Freshness: Freshness{Fresh: true, AsOf: up.lastSuccess}},
		{Name: "v1/nodes", Freshness: Freshness{Reason: "forbidden", AsOf: noon}},
	}
	assert.Equal(t, resources[0].Freshness, clusterFreshness(up, resources[:1], up.lastSuccess))
	assert.Equal(t, Freshness{Reason: "v1/nodes: forbidden", AsOf: noon}, clusterFreshness(up, resources, up.lastSuccess))
}

func TestApplyRefusesSecrets(t *testing.T) {
	c, err := New(catacombtest.Context(t), retry.Backoff{})
	require.NoError(t, err)
	catacombtest.Own(t, c)
	err = c.Apply(map[string]Spec{"a": {Resources: []kube.Resource{{Version: "v1", Resource: "secrets"}}}})
	assert.ErrorIs(t, err, ErrSecrets)
	assert.Empty(t, c.Status())
}
