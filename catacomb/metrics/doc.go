// Package metrics gives Prometheus the state of a program's workers.
//
// A [Collector] counts the events of the workers under a context, and reads the
// reports of a root at each scrape:
//
//	collector := metrics.New()
//	prometheus.MustRegister(collector)
//	ctx = catacomb.WithObserver(ctx, collector.Observe)
//	return catacomb.Run(ctx, "app", func(ctx context.Context, c *catacomb.Catacomb) error {
//		collector.Watch(c)
//		...
//	})
//
// The file alerts.yaml in this directory has alert rules, and docs/metrics.md
// lists the series.
//
// # Guarantees
//
//   - Counters outlive the workers that they count, and all of a group's exist from
//     its first event.
//   - The number of series is bounded, whatever the workers are called. The members
//     of a set share theirs, and so do the keys of a queue.
//   - A scrape takes about a second and a half at most, even if workers are
//     deadlocked or a Report method hangs.
//   - No label holds an error or a status, which can have secrets in them.
//
// The package starts nothing between scrapes, and registers nothing by itself.
package metrics
