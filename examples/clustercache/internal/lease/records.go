package lease

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
)

// records reads and writes Leases. The typed client would do as well, but it
// compiles in every API group of Kubernetes.
type records struct{ api dynamic.ResourceInterface }

func recordsIn(client dynamic.Interface, namespace string) records {
	return records{client.Resource(coordinationv1.SchemeGroupVersion.WithResource("leases")).Namespace(namespace)}
}

// get returns a lease, which is blank, with no version, if there is none.
func (r records) get(ctx context.Context, name string) (*coordinationv1.Lease, error) {
	record := new(coordinationv1.Lease)
	object, err := r.api.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		record.Name = name
		record.SetGroupVersionKind(coordinationv1.SchemeGroupVersion.WithKind("Lease"))
		return record, nil
	} else if err != nil {
		return nil, err
	}
	return record, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, record)
}

// put writes a lease. The server refuses if anyone has written since it was read.
func (r records) put(ctx context.Context, record *coordinationv1.Lease) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(record)
	if err != nil {
		return err
	}
	object := &unstructured.Unstructured{Object: fields}
	if record.ResourceVersion == "" {
		_, err = r.api.Create(ctx, object, metav1.CreateOptions{})
	} else {
		_, err = r.api.Update(ctx, object, metav1.UpdateOptions{})
	}
	return err
}
