package kube

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// An Endpoint is a resolved kubeconfig context: a server and credentials.
// reflect.DeepEqual says whether either has changed.
type Endpoint struct {
	Cluster clientcmdapi.Cluster
	User    clientcmdapi.AuthInfo
	login   *oidcLogin // in place of User.AuthProvider, if that was oidc
}

// A Kubeconfig is the contents of one kubeconfig file.
type Kubeconfig struct {
	path   string
	config *clientcmdapi.Config
}

// LoadKubeconfig reads the file at path, and no other: neither $KUBECONFIG nor a
// pod's service account can stand in for it.
func LoadKubeconfig(path string) (*Kubeconfig, error) {
	config, err := clientcmd.LoadFromFile(path)
	if err == nil {
		err = clientcmd.ResolveLocalPaths(config)
	}
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", path, err)
	}
	return &Kubeconfig{path, config}, nil
}

// Endpoint returns the endpoint of a context.
func (k *Kubeconfig) Endpoint(context string) (Endpoint, error) {
	if k.config.Contexts[context] == nil {
		return Endpoint{}, fmt.Errorf("kubeconfig %s has no context %q; it has %q",
			k.path, context, slices.Sorted(maps.Keys(k.config.Contexts)))
	}
	e, err := k.resolve(context)
	if err != nil {
		return Endpoint{}, fmt.Errorf("kubeconfig %s: context %q: %w", k.path, context, err)
	}
	return e, nil
}

func (k *Kubeconfig) resolve(context string) (Endpoint, error) {
	config := *k.config
	config.CurrentContext = context
	if err := clientcmdapi.MinifyConfig(&config); err != nil {
		return Endpoint{}, err
	}
	// With the certificates inline, a new one is a new endpoint, and client-go
	// starts no goroutine to watch their files.
	flat := config.DeepCopy()
	if err := clientcmdapi.FlattenConfig(flat); err != nil {
		return Endpoint{}, err
	}
	var e Endpoint
	if cluster := flat.Clusters[flat.Contexts[context].Cluster]; cluster != nil {
		e.Cluster = *cluster
	}
	if user := flat.AuthInfos[flat.Contexts[context].AuthInfo]; user != nil {
		e.User = *user
	}
	// Tools such as minikube keep timestamps here, which change nothing.
	maps.DeleteFunc(e.Cluster.Extensions, func(name string, _ runtime.Object) bool { return name != execExtension })
	e.User.Extensions = nil
	if provider := e.User.AuthProvider; provider != nil && provider.Name == "oidc" {
		e.login, e.User.AuthProvider = loadOIDC(k.path, flat.Contexts[context].AuthInfo, provider.Config), nil
	}

	cfg, err := e.restConfig()
	if err == nil {
		_, err = rest.TLSConfigFor(cfg)
	}
	return e, err
}

// execExtension is the one extension that client-go reads, for credential plugins.
const execExtension = "client.authentication.k8s.io/exec"

func (e Endpoint) restConfig() (*rest.Config, error) {
	if e.Cluster.Server == "" {
		return nil, errors.New("its cluster has no server")
	}
	config := kubeconfigOf(map[string]Endpoint{"context": e})
	cfg, err := clientcmd.NewNonInteractiveClientConfig(config, "context", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	// As with other credentials, the token is sent only over TLS.
	if err == nil && e.login != nil && rest.IsConfigTransportTLS(*cfg) {
		cfg.Wrap(e.login.authorize)
	}
	return cfg, err
}

// WriteKubeconfig writes a kubeconfig with a context for each endpoint.
func WriteKubeconfig(path string, contexts map[string]Endpoint) error {
	return clientcmd.WriteToFile(kubeconfigOf(contexts), path)
}

func kubeconfigOf(contexts map[string]Endpoint) clientcmdapi.Config {
	config := clientcmdapi.NewConfig()
	for name, e := range contexts {
		config.Clusters[name] = e.Cluster.DeepCopy()
		config.AuthInfos[name] = e.User.DeepCopy()
		config.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name}
	}
	return *config
}
