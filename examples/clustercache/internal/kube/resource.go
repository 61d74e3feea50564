package kube

import (
	"fmt"
	"regexp"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Resource names a kind of object, as in "v1/pods" or "apps/v1/deployments".
type Resource schema.GroupVersionResource

// The parts go into URLs, so nothing but names may pass.
var resourceSyntax = regexp.MustCompile(`^(?:([a-z0-9][a-z0-9.-]*)/)?([a-z][a-z0-9-]*)/([a-z][a-z0-9-]*)$`)

// ParseResource is the inverse of [Resource.String].
func ParseResource(s string) (Resource, error) {
	m := resourceSyntax.FindStringSubmatch(s)
	if m == nil {
		return Resource{}, fmt.Errorf("%q is not a resource: write [GROUP/]VERSION/PLURAL in lower case, as in v1/pods or apps/v1/deployments", s)
	}
	return Resource{Group: m[1], Version: m[2], Resource: m[3]}, nil
}

func (r Resource) String() string { return r.GVR().GroupVersion().String() + "/" + r.Resource }

// GVR returns r as client-go takes it.
func (r Resource) GVR() schema.GroupVersionResource { return schema.GroupVersionResource(r) }

// IsSecret says whether r is Kubernetes's Secrets.
func (r Resource) IsSecret() bool {
	return (r.Group == "" || r.Group == "core") && (r.Resource == "secrets" || r.Resource == "secret")
}
