package main

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/lockorder"
)

var (
	workerState      = gauge("worker_state", "1 for the state that a manifold is in.", "worker", "state")
	workerRestarts   = counter("worker_restarts_total", "Starts of a manifold after its first.", "worker")
	clusterState     = gauge("cluster_state", "1 for the state that a cluster's connection is in.", "cluster", "state")
	clusterRestarts  = counter("cluster_restarts_total", "Attempts to connect to a cluster after the first.", "cluster")
	resourceRestarts = counter("resource_restarts_total", "Starts of a resource's reflector after its first.", "cluster", "resource")
	resourceFresh    = gauge("fresh", "1 if a resource is fresh, else 0.", "cluster", "resource")
	resourceAge      = gauge("staleness_seconds", "Time since a resource was last known to be fresh, or else since it was configured.", "cluster", "resource")
	resourceObjects  = gauge("objects", "Objects in the cache.", "cluster", "resource")
	configRefused    = gauge("config_refused", "1 if the config file is bad, and an earlier one is in force.")
	lockViolations   = counter("lock_violations_total", "Distinct misuses of locks.", "kind")
)

func (a *app) metrics() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(
		collector{a},
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// A collector reads the workers' own status at each scrape, so there are no gauges
// to update, and a cluster that is removed leaves no series behind.
type collector struct{ app *app }

// Describe sends nothing, which makes this an unchecked collector whose series may vary.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	for name, status := range c.app.engine.Status() {
		out <- workerState(1, name, string(status.State))
		out <- workerRestarts(float64(max(0, status.Starts-1)), name)
	}
	out <- configRefused(oneIf(c.app.config.Refused() != nil))

	// The zeros let an alert see the first violation as an increase.
	violations := map[lockorder.Kind]float64{
		lockorder.Inversion: 0, lockorder.Reentry: 0, lockorder.Deadlock: 0,
		lockorder.LongWait: 0, lockorder.Held: 0, lockorder.NotHeld: 0,
	}
	for _, v := range lockorder.Violations() {
		violations[v.Kind]++
	}
	for kind, n := range violations {
		out <- lockViolations(n, kind.String())
	}

	if clusters, err := c.app.cache(); err == nil {
		for _, status := range clusters.Status() {
			collectCluster(out, status)
		}
	}
}

func collectCluster(out chan<- prometheus.Metric, cl cache.ClusterStatus) {
	out <- clusterState(1, cl.Name, string(cl.State))
	out <- clusterRestarts(float64(cl.Restarts), cl.Name)
	for _, r := range cl.Resources {
		asOf := r.AsOf
		if asOf.IsZero() {
			asOf = cl.Since
		}
		out <- resourceAge(time.Since(asOf).Seconds(), cl.Name, r.Name)
		out <- resourceFresh(oneIf(r.Fresh), cl.Name, r.Name)
		out <- resourceObjects(float64(r.Objects), cl.Name, r.Name)
		out <- resourceRestarts(float64(r.Restarts), cl.Name, r.Name)
	}
}

// A family makes the samples of one metric.
type family func(value float64, labels ...string) prometheus.Metric

func gauge(name, help string, labels ...string) family {
	return newFamily(prometheus.GaugeValue, name, help, labels)
}

func counter(name, help string, labels ...string) family {
	return newFamily(prometheus.CounterValue, name, help, labels)
}

func newFamily(kind prometheus.ValueType, name, help string, labels []string) family {
	desc := prometheus.NewDesc("clustercache_"+name, help, labels, nil)
	return func(value float64, labels ...string) prometheus.Metric {
		return prometheus.MustNewConstMetric(desc, kind, value, labels...)
	}
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
