package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"
)

// file is the config as it is written.
type file struct {
	Kubeconfig string
	Clusters   []clusterEntry
	Lease      *leaseEntry
}

type clusterEntry struct {
	Name, Kubeconfig, Context, Namespace string
	Resources                            []string
}

type leaseEntry struct {
	Cluster, Namespace, Name, Duration string
}

// yamlErrorText rewrites the decoder's errors to name the file's keys, not Go types.
var yamlErrorText = strings.NewReplacer(
	"not found in type config.file", "is unknown: the top level has kubeconfig, clusters and lease",
	"not found in type config.clusterEntry", "is unknown: a cluster has name, kubeconfig, context, namespace and resources",
	"not found in type config.leaseEntry", "is unknown: the lease has cluster, namespace, name and duration",
	"cannot unmarshal", "cannot read",
	"into config.file", "as the settings kubeconfig, clusters and lease",
	"into []config.clusterEntry", "as a list of clusters",
	"into config.clusterEntry", "as a cluster, which has a name and resources",
	"into config.leaseEntry", "as a lease, which has a cluster",
	"into []string", "as a list of resources",
	"into string", "as one value",
)

// parse rejects unknown keys, since a misspelt "namespace" would otherwise cache,
// and serve, every namespace.
func parse(data []byte) (file, error) {
	dec := yaml.NewDecoder(bytes.NewReader(data))
	dec.KnownFields(true)
	var f file
	err := dec.Decode(&f)
	if typeErr, ok := errors.AsType[*yaml.TypeError](err); ok {
		return file{}, errors.New(yamlErrorText.Replace(strings.Join(typeErr.Errors, "\n")))
	} else if errors.Is(err, io.EOF) {
		return file{}, errors.New("the file is empty")
	} else if err != nil {
		return file{}, fmt.Errorf("%w%s", err, likelyCause(data))
	}
	for {
		var next yaml.Node
		if err := dec.Decode(&next); errors.Is(err, io.EOF) {
			return f, nil
		} else if err != nil {
			return file{}, err
		}
		if next.Content[0].Tag != "!!null" {
			return file{}, fmt.Errorf("line %d: a second YAML document; the config is one", next.Line)
		}
	}
}

// likelyCause looks for characters that pasting often adds. They may be invisible,
// and the decoder reports them only as unexpected.
func likelyCause(data []byte) string {
	for i, line := range strings.Split(string(data), "\n") {
		line, _, _ = strings.Cut(line, "#")
		switch {
		case strings.HasPrefix(strings.TrimLeft(line, " "), "\t"):
			return fmt.Sprintf(" (line %d is indented with a tab; use spaces)", i+1)
		case strings.Contains(line, "\u00a0"):
			return fmt.Sprintf(" (line %d has a no-break space; use a plain one)", i+1)
		case strings.HasPrefix(line, "```"):
			return fmt.Sprintf(" (line %d is a Markdown fence; remove it)", i+1)
		}
	}
	return ""
}
