package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/event"

	"github.com/sexton/sexton/examples/operator/internal/api"
)

// An informer that lists again gives a Machine that was deleted and made again as one
// update. If the old one had failed, nothing else would reconcile that name.
func TestEveryUpdateButThatOfAStatusStartsAReconcile(t *testing.T) {
	old := &api.Machine{ObjectMeta: metav1.ObjectMeta{Name: "m", UID: "old", Generation: 1}}
	passes := func(change func(*api.Machine)) bool {
		m := old.DeepCopy()
		change(m)
		return needsReconcile.Update(event.UpdateEvent{ObjectOld: old, ObjectNew: m})
	}
	assert.True(t, passes(func(m *api.Machine) { m.UID = "new" }), "another of the same name")
	assert.True(t, passes(func(m *api.Machine) { m.Generation++ }), "a deletion")
	assert.False(t, passes(func(m *api.Machine) { m.Status.Phase = api.Pending }))
}
