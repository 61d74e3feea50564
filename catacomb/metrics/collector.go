package metrics

import (
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/lockorder"
)

// A Collector is a [prometheus.Collector] of the metrics that start with "sexton_".
// A registry takes one, which can serve any number of trees of workers.
//
// The zero value is ready to use. Its methods are safe for concurrent use.
type Collector struct {
	mu     sync.Mutex // guards the rest; no user code runs under it
	groups groupTable
	panics panicSet
	roots  []*watchedRoot
}

// New returns a Collector that has observed nothing and watches nothing.
func New() *Collector { return new(Collector) }

// Observe counts an event. Give it to [catacomb.WithObserver].
//
// A panic counts once, for the innermost worker, however many owners it goes on to fail.
func (c *Collector) Observe(e catacomb.Event) {
	counter, ok := counterOf[e.Kind]
	c.mu.Lock()
	g := c.groups.forEvent(e.Group)
	if ok {
		g.counts[counter]++
	}
	c.mu.Unlock()

	for _, p := range panicsIn(e.Err) {
		c.mu.Lock()
		if c.panics.add(p) {
			g.counts[panics]++
		}
		c.mu.Unlock()
	}
}

// Watch makes each scrape read root's report, for the gauges. Roots add up, but a
// root that is dead is dropped when another is watched. A nil root counts as a problem.
func (c *Collector) Watch(root catacomb.Reporter) {
	c.mu.Lock()
	earlier := slices.Clone(c.roots)
	c.mu.Unlock()
	dead := slices.DeleteFunc(earlier, func(r *watchedRoot) bool { return !r.isDead() })

	c.mu.Lock()
	defer c.mu.Unlock()
	c.roots = slices.DeleteFunc(c.roots, func(r *watchedRoot) bool { return slices.Contains(dead, r) })
	if !slices.ContainsFunc(c.roots, func(r *watchedRoot) bool { return r.is(root) }) {
		c.roots = append(c.roots, &watchedRoot{root: root})
	}
}

// Describe implements [prometheus.Collector].
func (c *Collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range families {
		out <- f.desc
	}
}

// Collect implements [prometheus.Collector].
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	c.collectGauges(out) // first, since it may add groups
	c.collectCounters(out)
	collectViolations(out)
}

func (c *Collector) collectCounters(out chan<- prometheus.Metric) {
	c.mu.Lock()
	counts := c.groups.counts()
	c.mu.Unlock()
	for group, values := range counts {
		for counter, n := range values {
			out <- counterFamilies[counter].sample(float64(n), group)
		}
	}
}

func (c *Collector) collectGauges(out chan<- prometheus.Metric) {
	c.mu.Lock()
	roots := slices.Clone(c.roots)
	c.mu.Unlock()

	// Together, so that the waits for roots that hang do not add up.
	readings := make([]reading, len(roots))
	var reads sync.WaitGroup
	for i, root := range roots {
		reads.Go(func() { readings[i] = root.read() })
	}
	reads.Wait()

	g := newGauges(func(path []string) string {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.groups.forQueue(path)
	})
	for _, r := range readings {
		g.add(r)
	}
	g.collect(out)
}

func collectViolations(out chan<- prometheus.Metric) {
	counts := make(map[lockorder.Kind]int)
	for kind := lockorder.Inversion; kind <= lockorder.Stuck; kind++ {
		counts[kind] = 0
	}
	for _, v := range lockorder.Violations() {
		counts[v.Kind]++
	}
	for kind, n := range counts {
		out <- lockViolations.sample(float64(n), kind.String())
	}
}
