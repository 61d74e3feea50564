package lifecycle

import (
	"log/slog"
	"sync"
	"time"
	"weak"
)

// A logLimiter bounds the log of a tree, where the workers' own limits cannot: across
// the members of a set, and across restarts. It limits the repeats of each line, and
// then the lines of each group, whatever they say.
type logLimiter struct {
	mu      sync.Mutex
	repeats map[lineKey]*repeats
	budgets map[groupKey]*budget
}

type groupKey struct {
	group string
	level slog.Level
}

type lineKey struct {
	groupKey
	msg    string
	reason uint64 // a hash
}

// A line is logged freeRepeats times, and then at intervals that double. The longest
// is a little under the hour that callers' own limits reach, so as not to halve those.
const (
	freeRepeats       = 10
	minRepeatInterval = time.Minute
	maxRepeatInterval = 55 * time.Minute
	forgetRepeatsIn   = 2 * time.Hour
)

// repeats is the history of one line.
type repeats struct {
	first, logged, seen time.Time
	by                  weak.Pointer[Scope] // who last logged it
	count, skipped      int
}

func (r *repeats) due(now time.Time) bool {
	return r.count < freeRepeats || now.Sub(r.logged) >= min(max(r.logged.Sub(r.first), minRepeatInterval), maxRepeatInterval)
}

// A group may log groupBurst lines at one level, and then one in each interval.
const (
	groupBurst     = 50
	workerInterval = time.Second
	keysInterval   = time.Minute // for the members of a set, or the keys of a queue
)

// A budget is a token bucket.
type budget struct {
	full    time.Time // when it will have refilled
	skipped int
}

// maxLimited bounds each of a logLimiter's maps.
const maxLimited = 2048

// An ownLimit is a rate limit of the caller's, which a line has passed already.
type ownLimit struct {
	set     bool
	skipped int // the lines that it has held back since the last
}

// allow reports whether s may log r, and how many lines any limit has held back before it. A
// caller that limits itself may always repeat the line that it was the last to log.
func (l *logLimiter) allow(s *Scope, r *slog.Record, reason uint64, own ownLimit) (ok bool, skipped int) {
	now := r.Time
	key := lineKey{groupKey{s.group, r.Level}, r.Message, reason}
	l.mu.Lock()
	defer l.mu.Unlock()

	line := l.repeats[key]
	if line == nil {
		line = &repeats{first: now}
	} else if now.Sub(line.seen) >= forgetRepeatsIn {
		*line = repeats{first: now, skipped: line.skipped}
	}
	line.seen = now
	if !line.due(now) && (!own.set || line.by.Value() != s) {
		line.skipped += 1 + own.skipped
		return false, 0
	}

	b := l.budgets[key.groupKey]
	if b == nil {
		b = new(budget)
		putBounded(&l.budgets, key.groupKey, b)
	}
	interval := workerInterval
	if s.group != s.path {
		interval = keysInterval
	}
	if b.full.Before(now) {
		b.full = now
	}
	if b.full.Sub(now) > (groupBurst-1)*interval {
		b.skipped += 1 + own.skipped
		return false, 0
	}
	b.full = b.full.Add(interval)

	skipped = own.skipped + line.skipped + b.skipped
	line.logged, line.by, line.skipped, b.skipped = now, weak.Make(s), 0, 0
	if line.count++; l.repeats[key] == nil {
		putBounded(&l.repeats, key, line)
	}
	return true, skipped
}

// putBounded adds to a map, which may be nil, and evicts any entry if it is full.
func putBounded[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = make(map[K]V)
	}
	for old := range *m {
		if len(*m) < maxLimited {
			break
		}
		delete(*m, old)
	}
	(*m)[key] = value
}
