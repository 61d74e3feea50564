// Package config reads and checks the config file, and follows changes to it.
package config

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sexton/sexton/examples/clustercache/internal/cache"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
)

// A Config is a config file that has been checked, with its contexts looked up.
// Two files that mean the same give Configs that are reflect.DeepEqual.
type Config struct {
	Clusters map[string]cache.Spec
	Lease    *Lease // nil if the file has none
}

// A Lease says where the replicas elect their leader.
type Lease struct {
	Endpoint        kube.Endpoint
	Namespace, Name string
	Duration        time.Duration
}

// Load reads the file at path and the kubeconfigs that it names. It contacts no
// cluster. The error lists every problem that was found.
func Load(path string) (Config, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return Config{}, err
	}
	f, err := parse(data)
	if err != nil {
		return Config{}, fmt.Errorf("%s: %w", path, err)
	}
	l := loader{dir: filepath.Dir(path), kubeconfigs: map[string]*kube.Kubeconfig{}}
	cfg := l.config(f)
	if len(l.errs) > 0 {
		return Config{}, fmt.Errorf("%s: %w", path, errors.Join(l.errs...))
	}
	return cfg, nil
}

type loader struct {
	dir         string
	kubeconfigs map[string]*kube.Kubeconfig
	errs        []error
}

func (l *loader) errorf(format string, args ...any) {
	l.errs = append(l.errs, fmt.Errorf(format, args...))
}

// A cluster's name goes into URLs, worker paths and metric labels.
var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._@-]*$`)

func (l *loader) config(f file) Config {
	if len(f.Clusters) == 0 {
		l.errorf("clusters: list at least one")
	}
	cfg := Config{Clusters: map[string]cache.Spec{}}
	var names []string
	for i, entry := range f.Clusters {
		names = append(names, entry.Name)
		_, twice := cfg.Clusters[entry.Name]
		switch {
		case entry.Name == "":
			l.errorf("cluster %d has no name", i+1)
		case !clusterName.MatchString(entry.Name):
			l.errorf("cluster %q: a name has only ASCII letters, digits and . _ @ -; put the context's own name under context", entry.Name)
		case twice:
			l.errorf("cluster %q is listed twice", entry.Name)
		default:
			cfg.Clusters[entry.Name] = l.cluster(entry, f.Kubeconfig)
		}
	}
	if f.Lease != nil {
		cfg.Lease = l.lease(*f.Lease, names)
		cfg.Lease.Endpoint = cfg.Clusters[f.Lease.Cluster].Endpoint
	}
	return cfg
}

func (l *loader) cluster(entry clusterEntry, kubeconfig string) cache.Spec {
	endpoint, err := l.endpoint(cmp.Or(entry.Kubeconfig, kubeconfig), cmp.Or(entry.Context, entry.Name))
	if err != nil {
		l.errorf("cluster %q: %w", entry.Name, err)
	}
	spec := cache.Spec{Endpoint: endpoint, Namespace: entry.Namespace}
	if spec.Namespace != "" && validation.IsDNS1123Label(spec.Namespace) != nil {
		l.errorf("cluster %q: namespace %q is not a namespace's name; leave it out for all of them", entry.Name, spec.Namespace)
	}
	if len(entry.Resources) == 0 {
		l.errorf("cluster %q: resources: list at least one", entry.Name)
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(entry.Resources))) {
		r, err := kube.ParseResource(name)
		if err != nil {
			l.errorf("cluster %q: %w", entry.Name, err)
		} else if r.IsSecret() {
			l.errorf("cluster %q: %s: %w", entry.Name, name, cache.ErrSecrets)
		}
		spec.Resources = append(spec.Resources, r)
	}
	return spec
}

func (l *loader) endpoint(path, context string) (kube.Endpoint, error) {
	if path == "" {
		return kube.Endpoint{}, errors.New("kubeconfig: name a file, here or at the top, as in ~/.kube/config")
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return kube.Endpoint{}, fmt.Errorf("kubeconfig %s: %w", path, err)
		}
		path = filepath.Join(home, rest)
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(l.dir, path)
	}
	if l.kubeconfigs[path] == nil {
		k, err := kube.LoadKubeconfig(path)
		if err != nil {
			return kube.Endpoint{}, err
		}
		l.kubeconfigs[path] = k
	}
	return l.kubeconfigs[path].Endpoint(context)
}

func (l *loader) lease(entry leaseEntry, clusters []string) *Lease {
	if !slices.Contains(clusters, entry.Cluster) {
		l.errorf("lease: cluster must be one of %q, not %q", clusters, entry.Cluster)
	}
	spec := &Lease{
		Namespace: cmp.Or(entry.Namespace, "default"),
		Name:      cmp.Or(entry.Name, "clustercache"),
	}
	if validation.IsDNS1123Label(spec.Namespace) != nil {
		l.errorf("lease: namespace %q is not a namespace's name", spec.Namespace)
	}
	if validation.IsDNS1123Subdomain(spec.Name) != nil {
		l.errorf("lease: name %q may have only lower-case letters, digits, dots and hyphens", spec.Name)
	}
	d, err := time.ParseDuration(cmp.Or(entry.Duration, "15s"))
	if err != nil || d < 2*time.Second || d > time.Hour || d%time.Second != 0 {
		l.errorf("lease: duration %q: write whole seconds from 2s to 1h, as in 15s", entry.Duration)
	}
	spec.Duration = d
	return spec
}
