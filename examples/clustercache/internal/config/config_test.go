package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/examples/clustercache/internal/config"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

// Loading contacts no server.
const kubeconfig = `
clusters:
- {name: one, cluster: {server: "https://127.0.0.1:1", extensions: [{name: tool, extension: {updated: monday}}]}}
- {name: two, cluster: {server: "https://127.0.0.1:2"}}
- {name: blank, cluster: {}}
- {name: forged, cluster: {server: "https://127.0.0.1:1", certificate-authority-data: bm8=}}
- {name: uncertain, cluster: {server: "https://127.0.0.1:1", certificate-authority: missing.crt}}
users: [{name: me, user: {token: secret}}]
contexts:
- {name: staging, context: {cluster: one, user: me}}
- {name: production-viewer, context: {cluster: two, user: me}}
- {name: blank, context: {cluster: blank, user: me}}
- {name: forged, context: {cluster: forged, user: me}}
- {name: uncertain, context: {cluster: uncertain, user: me}}
- {name: dangling, context: {cluster: gone, user: me}}
`

// load loads text from a new home directory, which holds the kubeconfig.
func load(t *testing.T, text string) (config.Config, error) {
	t.Setenv("HOME", t.TempDir())
	write(t, ".kube/config", kubeconfig)
	return config.Load(write(t, "config.yaml", text))
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(os.Getenv("HOME"), name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func sample(t *testing.T) string {
	data, err := os.ReadFile("../../clustercache.yaml")
	require.NoError(t, err)
	return string(data)
}

func TestTheSampleLoads(t *testing.T) {
	cfg, err := load(t, sample(t))
	require.NoError(t, err)
	require.Len(t, cfg.Clusters, 2)
	staging, production := cfg.Clusters["staging"], cfg.Clusters["production"]
	assert.Equal(t, "https://127.0.0.1:1", staging.Endpoint.Cluster.Server)
	assert.Equal(t, "secret", staging.Endpoint.User.Token)
	assert.Empty(t, staging.Namespace)
	assert.Equal(t, "https://127.0.0.1:2", production.Endpoint.Cluster.Server)
	assert.Equal(t, "shop", production.Namespace)
	assert.Equal(t, []kube.Resource{
		{Group: "apps", Version: "v1", Resource: "deployments"},
		{Version: "v1", Resource: "pods"},
	}, production.Resources)
	assert.Equal(t, staging.Endpoint, cfg.Lease.Endpoint)
	assert.Equal(t, 15*time.Second, cfg.Lease.Duration)
}

func TestAnEditThatMeansTheSameChangesNothing(t *testing.T) {
	text := sample(t)
	want, err := load(t, text)
	require.NoError(t, err)
	write(t, ".kube/config", strings.Replace(kubeconfig, "monday", "tuesday", 1)+"current-context: blank\n")

	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(text)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for name, text := range map[string]string{
		"the kubeconfig's trivia": text,
		"CRLF":                    strings.ReplaceAll(text, "\n", "\r\n"),
		"a byte order mark":       "\ufeff" + text,
		"UTF-16":                  string(wide),
		"document markers":        "---\n" + text + "---\n",
		"a relative path":         strings.Replace(text, "~/", "", 1),
		"order and repeats":       strings.Replace(text, "- v1/pods", "- apps/v1/deployments\n      - v1/pods", 1),
		"the lease's defaults":    text[:strings.Index(text, "  namespace: default")],
	} {
		got, err := config.Load(write(t, "config.yaml", text))
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestABadConfigSaysWhatIsWrong(t *testing.T) {
	const top = "kubeconfig: .kube/config\n"
	cluster := func(fields string) string { return top + "clusters: [{" + fields + "}]\n" }
	resource := func(name string) string { return cluster("name: staging, resources: [" + name + "]") }
	context := func(name string) string { return cluster("name: a, resources: [v1/pods], context: " + name) }
	good := resource("v1/pods")

	for text, want := range map[string]string{
		"":                    "the file is empty",
		"{":                   "line 1",
		"- a":                 "as the settings kubeconfig, clusters and lease",
		top:                   "clusters: list at least one",
		top + "clusters: [a]": "as a cluster, which has a name and resources",
		good + "---\n" + good: "line 3: a second YAML document",
		good + top:            `"kubeconfig" already defined`,
		good + "listen: x":    "line 3: field listen is unknown",

		top + "clusters:\n\t- name: a":     "line 3 is indented with a tab",
		"kubeconfig:\u00a0a\nclusters: []": "line 1 has a no-break space",
		"```yaml\n" + good + "```":         "line 1 is a Markdown fence",

		strings.TrimPrefix(good, top):           "kubeconfig: name a file",
		strings.Replace(good, ".kube", "no", 1): "no/config: no such file",

		cluster("resources: [v1/pods]"):                                   "cluster 1 has no name",
		cluster("name: a/b"):                                              "a name has only ASCII",
		cluster("name: staging}, {name: staging"):                         `"staging" is listed twice`,
		cluster("name: staging"):                                          "resources: list at least one",
		cluster("name: staging, resources: v1/pods"):                      "as a list of resources",
		cluster("name: staging, namespaces: [a], resources: [v1/pods]"):   "field namespaces is unknown: a cluster has",
		cluster("name: staging, namespace: '*', resources: [v1/pods]"):    "leave it out for all",
		cluster("name: staging, namespace: [a, b], resources: [v1/pods]"): "as one value",
		cluster("name: nowhere, namespace: No, resources: [v1/secrets]"):  "refuses Secrets", // the last of three errors

		context("prod"):      `no context "prod"; it has ["blank" "dangling"`,
		context("dangling"):  "cannot locate cluster gone",
		context("blank"):     "has no server",
		context("forged"):    "unable to load root certificates",
		context("uncertain"): "missing.crt",

		resource("v1/secrets"):      "refuses Secrets",
		resource("core/v1/secrets"): "refuses Secrets",
		resource("v1/Secrets"):      "is not a resource",
		resource("/v1/secrets"):     "is not a resource",
		resource("v1/secrets/"):     "is not a resource",
		resource("../v1/secrets"):   "is not a resource",
		resource("pods"):            "as in v1/pods",

		good + "lease: {cluster: other}":                   `cluster must be one of ["staging"], not "other"`,
		good + "lease: {cluster: staging, name: A}":        "lower-case",
		good + "lease: {cluster: staging, namespace: a.b}": "not a namespace's name",
		good + "lease: {cluster: staging, duration: 15}":   "as in 15s",
		good + "lease: {cluster: staging, duration: 1s}":   "from 2s",
		good + "lease: {cluster: staging, duration: 2.5s}": "whole seconds",
	} {
		_, err := load(t, text)
		if assert.ErrorContains(t, err, want, text) {
			assert.ErrorContains(t, err, "config.yaml: ")
		}
	}
}
