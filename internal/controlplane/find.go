package controlplane

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// ErrNotInstalled says that a server's program was not found, and how to get it.
var ErrNotInstalled = errors.New(`no control plane is installed. At the root of the repository, run

	eval "$(examples/clustercache/install-control-plane.sh ~/.cache/sexton/control-plane)"

or set KUBEBUILDER_ASSETS to a directory that holds kube-apiserver and etcd`)

// Programs are the paths of the two servers.
type Programs struct{ Etcd, APIServer string }

// Find looks for each server where controller-runtime's envtest does, which is in
// TEST_ASSET_ETCD or TEST_ASSET_KUBE_APISERVER and then in KUBEBUILDER_ASSETS,
// and last on PATH.
func Find() (Programs, error) {
	apiServer, err := find("kube-apiserver", "TEST_ASSET_KUBE_APISERVER")
	if err != nil {
		return Programs{}, err
	}
	etcd, err := find("etcd", "TEST_ASSET_ETCD")
	return Programs{Etcd: etcd, APIServer: apiServer}, err
}

func find(name, variable string) (string, error) {
	if path := os.Getenv(variable); path != "" {
		path, err := exec.LookPath(path)
		if err != nil {
			return "", fmt.Errorf("%s: %w", variable, err)
		}
		return path, nil
	}
	if dir := os.Getenv("KUBEBUILDER_ASSETS"); dir != "" {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	return "", fmt.Errorf("%s not found: %w", name, ErrNotInstalled)
}
