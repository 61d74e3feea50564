package lease

import (
	"math/rand/v2"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	coordinationv1 "k8s.io/api/coordination/v1"
)

const duration = 15 * time.Second

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestOnlyANewHolderIsATransition(t *testing.T) {
	record := claimed(new(coordinationv1.Lease), "a", duration, epoch)
	record.ResourceVersion = "1"
	record = claimed(record, "a", duration, epoch.Add(time.Second))
	assert.Nil(t, record.Spec.LeaseTransitions)
	assert.Equal(t, epoch, record.Spec.AcquireTime.Time)
	assert.Equal(t, epoch.Add(time.Second), record.Spec.RenewTime.Time)

	record = claimed(record, "b", duration, epoch.Add(time.Minute))
	assert.Equal(t, "b", holderOf(record))
	assert.EqualValues(t, 1, *record.Spec.LeaseTransitions)
	assert.EqualValues(t, 15, *record.Spec.LeaseDurationSeconds)
	assert.Equal(t, epoch.Add(time.Minute), record.Spec.AcquireTime.Time)
}

func TestADeletedLeaseStillHasToRunOut(t *testing.T) {
	record := claimed(new(coordinationv1.Lease), "a", duration, epoch)
	record.ResourceVersion = "1"
	seen := sighting{}.update(record, epoch).update(new(coordinationv1.Lease), epoch.Add(time.Second))
	assert.False(t, seen.freeFor("b", epoch.Add(duration)))
	assert.True(t, seen.freeFor("b", epoch.Add(duration+1)))
	assert.True(t, seen.freeFor("a", epoch), "its holder need not wait")
}

// Replicas whose clocks are hours apart take turns, and fall silent at random. In
// the model, a claim is good for the duration, in true time.
func TestNoLeaseIsTakenBeforeItHasRunOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var replicas [3]struct {
		seen               sighting
		silentUntil, until time.Time
	}
	record, now, takeovers := new(coordinationv1.Lease), epoch, 0
	for step := range 20_000 {
		now = now.Add(time.Duration(random.IntN(1000)) * time.Millisecond)
		i := random.IntN(len(replicas))
		r, identity, clock := &replicas[i], strconv.Itoa(i), now.Add(time.Duration(i)*time.Hour)
		if now.Before(r.silentUntil) {
			continue
		}
		if random.IntN(20) == 0 {
			r.silentUntil = now.Add(time.Duration(random.IntN(60)) * time.Second)
		}
		if r.seen = r.seen.update(record, clock); !r.seen.freeFor(identity, clock) {
			continue
		}
		for j, other := range replicas {
			require.True(t, j == i || now.After(other.until), "step %d: %d took it from %d", step, i, j)
		}
		if holderOf(record) != identity {
			takeovers++
		}
		record = claimed(record, identity, duration, clock)
		record.ResourceVersion = strconv.Itoa(step)
		r.until = now.Add(duration)
	}
	assert.Greater(t, takeovers, 50)
}
