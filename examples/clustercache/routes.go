package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
)

func (a *app) routes() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", http.RedirectHandler("/debug/workers", http.StatusFound))
	mux.Handle("GET /clusters", a.withCache(a.listClusters))
	mux.Handle("GET /clusters/{cluster}", a.withCache(getCluster))
	mux.Handle("GET /clusters/{cluster}/{resource...}", a.withCache(getObjects))
	mux.Handle("GET /readyz", a.withCache(ready))
	mux.Handle("GET /livez", inspect.Live(a, time.Minute))
	mux.Handle("GET /debug/workers", inspect.Handler(a))
	mux.Handle("GET /metrics", a.metrics())
	return mux
}

// cache returns the running cache, or an error that says why not, such as who the leader is.
func (a *app) cache() (*cache.Cache, error) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel() // so that Get does not wait
	return cacheKey.Get(ctx, a.engine)
}

type problem struct {
	Error string `json:"error"`
}

// withCache serves a handler's answer as JSON. With no cache running, it is 503.
func (a *app) withCache(handle func(*cache.Cache, *http.Request) (code int, body any)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var code int
		var body any
		if clusters, err := a.cache(); err != nil {
			code, body = http.StatusServiceUnavailable, problem{err.Error()}
		} else {
			code, body = handle(clusters, r)
		}
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(body) // it fails only if the client has gone
	})
}

type overview struct {
	ConfigError string                `json:"configError,omitempty"`
	Clusters    []cache.ClusterStatus `json:"clusters"`
}

func (a *app) listClusters(clusters *cache.Cache, _ *http.Request) (int, any) {
	body := overview{Clusters: clusters.Status()}
	if err := a.config.Refused(); err != nil {
		body.ConfigError = err.Error()
	}
	return http.StatusOK, body
}

func getCluster(clusters *cache.Cache, r *http.Request) (int, any) {
	name := r.PathValue("cluster")
	for _, status := range clusters.Status() {
		if status.Name == name {
			return http.StatusOK, status
		}
	}
	return http.StatusNotFound, problem{fmt.Sprintf("cluster %q is %v", name, cache.ErrNotCached)}
}

func getObjects(clusters *cache.Cache, r *http.Request) (int, any) {
	resource, badResource := kube.ParseResource(r.PathValue("resource"))
	filter, badQuery := parseFilter(r.URL.RawQuery)
	if err := errors.Join(badResource, badQuery); err != nil {
		return http.StatusBadRequest, problem{err.Error()}
	}
	snapshot, err := clusters.Read(r.PathValue("cluster"), resource, filter)
	switch {
	case err != nil:
		return http.StatusNotFound, problem{err.Error()}
	case snapshot.Items == nil: // an empty list would say that everything was deleted
		return http.StatusServiceUnavailable, snapshot
	}
	return http.StatusOK, snapshot
}

func parseFilter(rawQuery string) (f cache.Filter, err error) {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return f, err
	}
	for name, values := range query {
		if !slices.Contains([]string{"namespace", "name", "labelSelector"}, name) || len(values) > 1 {
			return f, fmt.Errorf("parameter %q: give namespace, name or labelSelector, once each", name)
		}
	}
	f.Namespace, f.Name = query.Get("namespace"), query.Get("name")
	if f.Labels, err = labels.Parse(query.Get("labelSelector")); err != nil {
		return f, fmt.Errorf("labelSelector: %w", err)
	}
	return f, nil
}

// ready asks for one fresh resource, not all: otherwise one cluster's outage would
// take the others out of service.
func ready(clusters *cache.Cache, _ *http.Request) (int, any) {
	for _, status := range clusters.Status() {
		if slices.ContainsFunc(status.Resources, func(r cache.ResourceStatus) bool { return r.Fresh }) {
			return http.StatusOK, map[string]bool{"ready": true}
		}
	}
	return http.StatusServiceUnavailable, problem{"no resource is fresh; see /clusters"}
}
