package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sexton/sexton/catacomb"
)

// The counters that each group has.
const (
	starts = iota
	failures
	panics
	retries
	slowStops
	numCounters
)

var counterOf = map[catacomb.EventKind]int{
	catacomb.EventStarted:  starts,
	catacomb.EventFailed:   failures,
	catacomb.EventRetrying: retries,
	catacomb.EventSlowStop: slowStops,
}

var counterFamilies = [numCounters]family{
	starts:    counter("worker_starts_total", "Starts of a worker.", "group"),
	failures:  counter("worker_failures_total", "Ends of a worker with a failure.", "group"),
	panics:    counter("worker_panics_total", "Panics that failed a worker or an attempt.", "group"),
	retries:   counter("worker_retries_total", "Failures that will be tried again.", "group"),
	slowStops: counter("worker_slow_stops_total", "Shutdowns that a worker has blocked for five seconds.", "group"),
}

var (
	workers        = gauge("workers", "Workers and tasks in each state.", "state")
	problems       = gauge("problems", "Workers and tasks that the inspect page lists as problems.", "kind", "severity")
	lockViolations = counter("lock_violations_total", "Misuses of locks that lockorder has found.", "kind")

	queueDepth   = gauge("queue_depth", "Keys that are waiting for a worker.", "group")
	queueOldest  = gauge("queue_oldest_key_age_seconds", "How long the first key has waited for a worker.", "group")
	queueFailing = gauge("queue_failing_keys", "Keys whose last Handle failed.", "group")

	ledgerReleases = gauge("ledger_releases", "Owners whose release is unfinished.")
	ledgerOldest   = gauge("ledger_oldest_release_age_seconds", "Time since the oldest unfinished release began.")
	ledgerStrays   = gauge("ledger_strays", "Resources that no record accounts for.")
	ledgerMissing  = gauge("ledger_missing", "Recorded resources of live owners that the provider does not list.")
)

var families = append([]family{
	workers, problems, lockViolations,
	queueDepth, queueOldest, queueFailing,
	ledgerReleases, ledgerOldest, ledgerStrays, ledgerMissing,
}, counterFamilies[:]...)

// A family is the series of one metric.
type family struct {
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func counter(name, help string, labels ...string) family {
	return family{prometheus.NewDesc("sexton_"+name, help, labels, nil), prometheus.CounterValue}
}

func gauge(name, help string, labels ...string) family {
	return family{prometheus.NewDesc("sexton_"+name, help, labels, nil), prometheus.GaugeValue}
}

// sample returns the value of one series. The labels must be valid UTF-8.
func (f family) sample(value float64, labels ...string) prometheus.Metric {
	return prometheus.MustNewConstMetric(f.desc, f.kind, value, labels...)
}
