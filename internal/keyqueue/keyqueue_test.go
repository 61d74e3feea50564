package keyqueue_test

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/internal/backoff"
	"github.com/sexton/sexton/internal/keyqueue"
)

type failure = keyqueue.Failure[int]

// A model is a queue made of slices, with delays of 1, 2, 4 and 8.
type model struct {
	added, due []waiting    // ready, since then
	delayed    []waiting    // until then
	running    map[int]bool // whether it came from added
	wanted     map[int]bool // added since it was taken
	floor      map[int]keyqueue.Time
	failures   map[int]int
	dueIsNext  bool
}

type waiting struct {
	key int
	at  keyqueue.Time
}

func (m *model) add(now keyqueue.Time, key int) {
	_, running := m.running[key]
	if !m.wanted[key] && !running {
		same := func(w waiting) bool { return w.key == key }
		m.due, m.delayed = slices.DeleteFunc(m.due, same), slices.DeleteFunc(m.delayed, same)
		m.delayed = append(m.delayed, waiting{key, m.floor[key]})
	}
	m.wanted[key] = true
	m.advance(now)
}

func (m *model) advance(now keyqueue.Time) {
	slices.SortStableFunc(m.delayed, func(a, b waiting) int { return cmp.Compare(a.at, b.at) })
	for len(m.delayed) > 0 && m.delayed[0].at <= now {
		if key := m.delayed[0].key; m.wanted[key] {
			m.added = append(m.added, waiting{key, now})
		} else {
			m.due = append(m.due, waiting{key, now})
		}
		m.delayed = m.delayed[1:]
	}
}

func (m *model) take() (key int, ok bool) {
	lead := 0 // of the added keys over the due ones, in workers
	for _, wasAdded := range m.running {
		if lead--; wasAdded {
			lead += 2
		}
	}
	switch {
	case len(m.due) > 0 && (len(m.added) == 0 || lead > 0 || lead == 0 && m.dueIsNext):
		key, m.due, m.dueIsNext = m.due[0].key, m.due[1:], false
	case len(m.added) > 0:
		key, m.added, m.dueIsNext = m.added[0].key, m.added[1:], true
	default:
		return 0, false
	}
	m.running[key], m.wanted[key] = m.wanted[key], false
	return key, true
}

// finish ends a run, after which the key asks for delay, or nothing if that is 0.
func (m *model) finish(now keyqueue.Time, key int, delay, floor time.Duration) {
	delete(m.running, key)
	if m.floor[key] = now.Add(floor); m.wanted[key] {
		m.delayed = append(m.delayed, waiting{key, m.floor[key]})
	} else if delay > 0 {
		m.delayed = append(m.delayed, waiting{key, now.Add(max(delay, floor))})
	}
	m.advance(now)
}

func (m *model) oldest() keyqueue.Time {
	oldest := keyqueue.Never
	for _, w := range slices.Concat(m.added, m.due) {
		oldest = min(oldest, w.at)
	}
	return oldest
}

func TestQueueAgreesWithAModel(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		q := keyqueue.Queue[int]{Backoff: backoff.Fields{Initial: 1, Max: 8, Jitter: backoff.NoJitter}}
		m := model{running: map[int]bool{}, wanted: map[int]bool{}, floor: map[int]keyqueue.Time{}, failures: map[int]int{}}
		keys, now := 1+random.IntN(20), keyqueue.Time(0)
		var running []*keyqueue.Item[int]
		for step := range 500 {
			switch action := random.IntN(10); {
			case action < 2:
				key := random.IntN(keys)
				q.Add(now, key)
				m.add(now, key)
			case action < 3:
				now += keyqueue.Time(random.IntN(4))
				q.Advance(now)
				m.advance(now)
			case action < 6:
				it := q.Take()
				key, ok := m.take()
				if ok != (it != nil) || ok && key != it.Key {
					t.Fatalf("seed %d, step %d: took %+v, and the model %d, %v", seed, step, it, key, ok)
				}
				if ok {
					running = append(running, it)
				}
			case action < 8 && len(running) > 0:
				i := random.IntN(len(running))
				finishBoth(t, random, now, &q, &m, running[i])
				running = slices.Delete(running, i, i+1)
			}
			c := q.Counts()
			if c.Ready != len(m.added)+len(m.due) || c.Running != len(m.running) || c.Failing != len(m.failures) || q.Oldest() != m.oldest() {
				t.Fatalf("seed %d, step %d: %+v, oldest %d; the model is %+v", seed, step, c, q.Oldest(), m)
			}
		}
		var failing []int
		for _, f := range slices.AppendSeq(slices.Collect(q.Failures(false)), q.Failures(true)) {
			failing = append(failing, f.Item.Key)
		}
		assert.ElementsMatch(t, slices.Collect(maps.Keys(m.failures)), failing, "seed %d", seed)
	}
}

func finishBoth(t *testing.T, random *rand.Rand, now keyqueue.Time, q *keyqueue.Queue[int], m *model, it *keyqueue.Item[int]) {
	d := time.Duration(random.IntN(2) * random.IntN(12))
	if random.IntN(3) == 0 {
		delete(m.failures, it.Key)
		m.finish(now, it.Key, d, 0)
		q.Succeed(now, it, d)
		return
	}
	f := failure{Permanent: random.IntN(4) == 0, After: d}
	delay := time.Duration(1) << min(m.failures[it.Key], 3)
	m.failures[it.Key]++
	next, retries := q.Fail(now, it, f)
	switch {
	case m.wanted[it.Key]:
		assert.True(t, retries && next == d)
	case f.Permanent:
		assert.False(t, retries)
		delay = 0
	default:
		assert.True(t, retries && next == max(delay, d))
	}
	m.finish(now, it.Key, delay, d)
	q.Release(now, it)
}

func fail(q *keyqueue.Queue[int], key int, f failure) {
	q.Add(0, key)
	it := q.Take()
	q.Fail(0, it, f)
	q.Release(0, it)
}

func TestOnlyTheLatestKeysThatRestAreKeptButNoFloorIsLost(t *testing.T) {
	q := keyqueue.Queue[int]{Backoff: backoff.Fields{Jitter: backoff.NoJitter}}
	fail(&q, -1, failure{Permanent: true, After: 10})
	fail(&q, -2, failure{Permanent: true, After: 10})
	for key := range 3 * keyqueue.MaxFailures {
		fail(&q, key, failure{Permanent: true})
	}
	assert.Equal(t, keyqueue.Counts{Delayed: 2, Failing: keyqueue.MaxFailures + 2}, q.Counts())

	q.Add(5, -1)
	require.Nil(t, q.Take())
	q.Advance(10)
	assert.Equal(t, -1, q.Take().Key)
	assert.Equal(t, keyqueue.Counts{Running: 1, Failing: keyqueue.MaxFailures + 1}, q.Counts())
}

func TestAKeyWhoseFailureIsNotKeptIsStillRetried(t *testing.T) {
	var q keyqueue.Queue[int]
	fail(&q, -1, failure{Permanent: true})
	for key := range 3 * keyqueue.MaxFailures {
		fail(&q, key, failure{})
	}
	assert.Len(t, slices.Collect(q.Failures(false)), keyqueue.MaxFailures)
	assert.Len(t, slices.Collect(q.Failures(true)), 1, "an outage does not hide a key that rests")
	q.Advance(keyqueue.Time(time.Second))
	assert.Equal(t, 3*keyqueue.MaxFailures, q.Ready())
}

func TestTheRoomOfABurstThatFollowsAnotherIsGivenBackLater(t *testing.T) {
	var q keyqueue.Queue[int]
	for _, due := range []keyqueue.Time{keyqueue.Never, keyqueue.Time(time.Second)} {
		for key := range 1000 {
			q.Add(0, key)
		}
		for it := q.Take(); it != nil; it = q.Take() {
			q.Succeed(0, it, 0)
		}
		assert.Equal(t, due, q.NextDue())
	}
	q.Advance(q.NextDue())
	assert.Equal(t, keyqueue.Never, q.NextDue())
}
