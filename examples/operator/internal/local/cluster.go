// Package local installs the operator on a control plane and an EC2 that run on
// loopback, for the demo and the tests.
package local

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/sexton/sexton/examples/operator/deploy"
	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/localec2"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/retry"
)

// Name is that of the operator's namespace and service account.
const Name = "machine-operator"

// A Cluster has the CRD and the RBAC applied, and an EC2 beside it.
type Cluster struct {
	Plane *controlplane.Plane
	EC2   *localec2.Server
	Admin client.Client

	// Kubeconfig is the path of one for the operator's service account.
	Kubeconfig string
}

// Installed returns nil, or says how to install each program that is missing.
func Installed() error {
	_, plane := controlplane.Find()
	_, moto := localec2.Find()
	if plane != nil && moto != nil {
		return fmt.Errorf("%w\n\n%w", plane, moto)
	}
	return errors.Join(plane, moto)
}

// Start starts a cluster, which lasts until [Cluster.Close].
func Start(ctx context.Context) (*Cluster, error) {
	plane, err := controlplane.Start(ctx)
	if err != nil {
		return nil, err
	}
	c := &Cluster{Plane: plane, Kubeconfig: plane.Path("operator.kubeconfig")}
	if c.EC2, err = localec2.Start(ctx, plane.Path("")); err != nil {
		return nil, errors.Join(err, plane.Close())
	}
	if err := c.install(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close stops the servers, and removes their files.
func (c *Cluster) Close() error { return errors.Join(c.EC2.Close(), c.Plane.Close()) }

func (c *Cluster) install(ctx context.Context) (err error) {
	if c.Admin, err = connect(c.Plane.Server.AdminKubeconfig); err != nil {
		return err
	}
	for manifest := range strings.SplitSeq(deploy.CRD+"\n---\n"+deploy.RBAC, "\n---\n") {
		object := new(unstructured.Unstructured)
		if err := yaml.Unmarshal([]byte(manifest), object); err != nil {
			return err
		}
		if err := c.Admin.Create(ctx, object, client.FieldValidation(metav1.FieldValidationStrict)); err != nil {
			return err
		}
	}
	if err := c.writeKubeconfig(ctx); err != nil {
		return err
	}

	// The server learns of the resource and the roles through caches.
	wait := retry.Wait{Backoff: retry.Backoff{Max: 500 * time.Millisecond}, Timeout: 3 * time.Minute}
	return retry.Until(ctx, "the manifests", wait, func(ctx context.Context) (bool, string, error) {
		operator, err := connect(c.Kubeconfig)
		if err != nil {
			return false, "", err
		}
		return true, "", errors.Join(
			operator.List(ctx, new(api.MachineList)),
			operator.List(ctx, new(corev1.ConfigMapList), client.InNamespace(Name)),
		)
	})
}

func (c *Cluster) writeKubeconfig(ctx context.Context) error {
	answer, err := c.Plane.Server.Do(ctx, http.MethodPost, "/api/v1/namespaces/"+Name+"/serviceaccounts/"+Name+"/token", "spec: {expirationSeconds: 86400}")
	if err != nil {
		return err
	}
	var request authenticationv1.TokenRequest
	if err := yaml.Unmarshal([]byte(answer), &request); err != nil {
		return err
	}
	config, err := clientcmd.LoadFromFile(c.Plane.Server.UserKubeconfig)
	if err != nil {
		return err
	}
	for _, user := range config.AuthInfos {
		user.Token = request.Status.Token
	}
	return clientcmd.WriteToFile(*config, c.Kubeconfig)
}

func connect(kubeconfig string) (client.Client, error) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return nil, err
	}
	config.QPS = -1
	scheme := api.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	return client.New(config, client.Options{Scheme: scheme})
}

// Machine returns one to create, in the default namespace.
func (c *Cluster) Machine(name string) *api.Machine {
	return &api.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Spec: c.EC2.Spec}
}

// Machines returns them all, in order of name.
func (c *Cluster) Machines(ctx context.Context) ([]api.Machine, error) {
	var list api.MachineList
	err := c.Admin.List(ctx, &list)
	return list.Items, err
}
