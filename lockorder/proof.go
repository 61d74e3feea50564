//go:build !lockorder_off

package lockorder

import (
	"runtime"
	"slices"
	"sync"

	"github.com/sexton/sexton/internal/lockcheck/goruntime"
)

// A ring is found among goroutines that have said they are about to wait. This
// file makes sure that none of them is getting through after all.

// intact reports whether each member is still in the wait that was copied, with
// the same holds. The copies were taken one by one; if so, they were all true at
// once.
//
//go:norace
func intact(ring []member) bool {
	goruntime.Mute()
	defer goruntime.Unmute()
	for i := range ring {
		m := &ring[i]
		if len(m.record.holdings()) != len(m.held) || m.record.waiting.Load() != m.ticket {
			return false
		}
	}
	return true
}

// A proof is the evidence that a ring's members are stuck.
type proof struct {
	ring   []member
	traces map[int64]goruntime.Trace
	awake  []*member // readers that the traces do not show to be shut out
}

//go:norace
func newProof(ring []member) *proof {
	goruntime.Mute()
	for i := range ring {
		ring[i].refusals = ring[i].record.refusals.Load()
	}
	goruntime.Unmute()
	traces := goruntime.Dump()
	return &proof{ring, traces, readersAwake(ring, traces)}
}

// await yields, at most so many times, until the proof is complete or the ring has
// changed. If g is a reader it keeps trying its lock, and may acquire it.
//
//go:norace
func (p *proof) await(g *goroutine, reader *sync.RWMutex, yields int) (complete, acquired bool) {
	asleep := acquirersAsleep(p.ring, p.traces)
	for ; yields > 0 && intact(p.ring); yields-- {
		if p.awake = slices.DeleteFunc(p.awake, (*member).refusedSince); asleep && len(p.awake) == 0 {
			return true, false
		}
		if g.tryRead(reader) {
			return false, true
		}
		runtime.Gosched()
	}
	return false, false
}

// tryRead tries the lock that g is queued to read, if there is one, and counts a
// refusal for others to see.
//
//go:norace
func (g *goroutine) tryRead(reader *sync.RWMutex) bool {
	if reader == nil {
		return false
	}
	if reader.TryRLock() {
		return true
	}
	goruntime.Mute()
	g.refusals.Add(1)
	goruntime.Unmute()
	return false
}

// refusedSince reports whether m has tried its lock in vain since the ring was
// copied. The writer that turned it away is then waiting for the ring too. That
// is all there is to know of a reader that is itself looking for a ring, and so
// is not asleep. One count is not enough, as its try may have come before.
//
//go:norace
func (m *member) refusedSince() bool {
	goruntime.Mute()
	defer goruntime.Unmute()
	return m.record.refusals.Load()-m.refusals >= 2
}

// readersAwake returns the readers that the ring has behind a writer, and that
// may not really be there. Being queued does not prove it: the last writer may
// have let them in a moment ago.
func readersAwake(ring []member, traces map[int64]goruntime.Trace) (awake []*member) {
	waking := false
	for _, trace := range traces {
		waking = waking || trace.Calls("sync.(*RWMutex).Unlock")
	}
	for i := 1; i < len(ring); i++ {
		if m := &ring[i]; m.Behind(&ring[(i+1)%len(ring)].Waiter) && (waking || !traces[m.id].InRLock()) {
			awake = append(awake, m)
		}
	}
	return awake
}

// acquirersAsleep reports whether those that the ring has waiting for a semaphore
// are asleep there, or about to be. One whose context has ended stays queued
// until it next runs.
func acquirersAsleep(ring []member, traces map[int64]goruntime.Trace) bool {
	for _, m := range ring[1:] {
		trace := traces[m.id]
		if m.Wants.Size != 0 && !trace.InSelect() && !trace.Calls(module+"lockorder.(*goroutine).beginAcquire") {
			return false
		}
	}
	return true
}
