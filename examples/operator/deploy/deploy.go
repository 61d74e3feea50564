// Package deploy gives the demo and the tests the manifests that a user applies.
package deploy

import _ "embed"

// The manifests, in YAML.
var (
	//go:embed crd.yaml
	CRD string
	//go:embed rbac.yaml
	RBAC string
)
