package cache

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/sexton/sexton/examples/clustercache/internal/kube"
)

// A store holds the objects of one resource, under its cluster's lock, so that a
// reader gets them and their freshness from the same moment.
type store struct {
	cluster  *cluster
	resource kube.Resource

	objects map[key]*unstructured.Unstructured // nil until the first list
	state   watchState
	starts  int
}

type key struct{ namespace, name string }

func keyOf(o *unstructured.Unstructured) key { return key{o.GetNamespace(), o.GetName()} }

// A Filter picks objects. The zero Filter picks them all.
type Filter struct {
	Namespace, Name string
	Labels          labels.Selector
}

// A Snapshot is a resource's objects, in order of namespace and name.
type Snapshot struct {
	Freshness

	// Items is nil if the resource has yet to be listed, which does not mean that
	// it has no objects.
	Items []*unstructured.Unstructured `json:"items,omitzero"`
}

func (s *store) snapshot(f Filter) Snapshot {
	s.cluster.mu.RLock()
	defer s.cluster.mu.RUnlock()
	snapshot := Snapshot{Freshness: freshness(s.cluster.probeState, s.state, time.Now())}
	if s.objects != nil {
		snapshot.Items = []*unstructured.Unstructured{}
	}
	for k, o := range s.objects {
		if cmp.Or(f.Namespace, k.namespace) == k.namespace && cmp.Or(f.Name, k.name) == k.name {
			snapshot.Items = append(snapshot.Items, o)
		}
	}
	return snapshot
}

// filterAndSort does the slow part of a read, which needs no lock.
func (s *Snapshot) filterAndSort(f Filter) {
	if f.Labels != nil && !f.Labels.Empty() {
		s.Items = slices.DeleteFunc(s.Items, func(o *unstructured.Unstructured) bool {
			return !f.Labels.Matches(labels.Set(o.GetLabels()))
		})
	}
	slices.SortFunc(s.Items, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
}

func (s *store) setStale(staleReason string) {
	s.cluster.update(func() { s.state = s.state.stale(s.cluster.probeState, staleReason) })
}

// The rest is client-go's ReflectorStore. An object is replaced, never changed.

func (s *store) Add(item any) error { return s.Update(item) }

func (s *store) Update(item any) error {
	o, err := asObject(item)
	if err == nil {
		s.cluster.update(func() { s.objects[keyOf(o)] = o })
	}
	return err
}

func (s *store) Delete(item any) error {
	o, err := asObject(item)
	if err == nil {
		s.cluster.update(func() { delete(s.objects, keyOf(o)) })
	}
	return err
}

func (s *store) Replace(items []any, _ string) error {
	objects := make(map[key]*unstructured.Unstructured, len(items))
	for _, item := range items {
		o, err := asObject(item)
		if err != nil {
			return err
		}
		objects[keyOf(o)] = o
	}
	s.cluster.update(func() { s.objects = objects })
	return nil
}

func (s *store) Resync() error { return nil }

func asObject(item any) (*unstructured.Unstructured, error) {
	o, ok := item.(*unstructured.Unstructured)
	if !ok {
		return nil, fmt.Errorf("the reflector gave a %T", item)
	}
	return o, nil
}
