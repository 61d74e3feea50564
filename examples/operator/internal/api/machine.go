// Package api is the Machine resource, whose schema is in deploy/crd.yaml.
package api

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Finalizer keeps a deleted Machine until its resources are gone.
const Finalizer = "sexton.example.com/ec2"

// A Machine is an EC2 network interface, and an instance that is attached to it.
type Machine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec"`
	Status Status `json:"status,omitzero"`
}

// A Spec cannot be changed.
type Spec struct {
	SubnetID     string `json:"subnetID"`
	ImageID      string `json:"imageID"`
	InstanceType string `json:"instanceType"`
}

// A Status is for people, and can be lost without harm.
type Status struct {
	Phase       Phase  `json:"phase,omitempty"`
	WaitingFor  string `json:"waitingFor,omitempty"` // why it is not Ready, or not yet gone
	InterfaceID string `json:"interfaceID,omitempty"`
	InstanceID  string `json:"instanceID,omitempty"`
}

// A Phase sums up a Status.
type Phase string

const (
	Pending  Phase = "Pending"
	Ready    Phase = "Ready"  // both exist, though the instance may still be booting
	Failed   Phase = "Failed" // EC2 will never accept the spec
	Deleting Phase = "Deleting"
)

// A MachineList is a list of Machines.
type MachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Machine `json:"items"`
}

// NewScheme returns a scheme that knows Machines.
func NewScheme() *runtime.Scheme {
	s, version := runtime.NewScheme(), schema.GroupVersion{Group: "sexton.example.com", Version: "v1"}
	s.AddKnownTypes(version, new(Machine), new(MachineList))
	metav1.AddToGroupVersion(s, version)
	return s
}

// DeepCopy returns a copy that shares nothing with m.
func (m *Machine) DeepCopy() *Machine {
	c := *m
	m.DeepCopyInto(&c.ObjectMeta)
	return &c
}

// DeepCopyObject implements [runtime.Object].
func (m *Machine) DeepCopyObject() runtime.Object { return m.DeepCopy() }

// DeepCopyObject implements [runtime.Object].
func (l *MachineList) DeepCopyObject() runtime.Object {
	c := &MachineList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		c.Items = append(c.Items, *l.Items[i].DeepCopy())
	}
	return c
}
