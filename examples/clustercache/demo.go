package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/retry"
)

const demoConfig = `kubeconfig: %q
clusters:
  - name: local
    resources: [v1/namespaces, v1/configmaps, example.com/v1/widgets]
lease:
  cluster: local
`

// A demo runs the app on a control plane of its own, shows it through an outage,
// and then leaves it serving.
type demo struct {
	catacomb.Catacomb
	out    io.Writer
	url    string
	server *controlplane.APIServer
}

func startDemo(ctx context.Context, listener net.Listener, opts options, out io.Writer) (*demo, error) {
	if _, err := controlplane.Find(); err != nil {
		return nil, fmt.Errorf("without -config this is a demo, but %w", err)
	}
	d := &demo{out: out, url: "http://" + listener.Addr().String()}

	// Log only errors until the tour is over, so that its output stays readable.
	var level slog.LevelVar
	level.Set(slog.LevelError)
	ctx = catacomb.WithLogger(ctx, slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: &level})))

	err := catacomb.Invoke(ctx, catacomb.Plan{
		Name: "demo",
		Site: &d.Catacomb,
		Work: func(ctx context.Context) (err error) {
			if opts.config, err = d.setUp(ctx); err != nil {
				return err
			}
			app, err := startApp(ctx, listener, opts)
			if err != nil {
				return err
			}
			if err := d.Add(app); err != nil {
				return err
			}
			if err := d.tour(ctx); err != nil {
				return err
			}
			d.say("Still serving at %s. Try editing %s. Ctrl-C stops everything.", d.url, opts.config)
			level.Set(slog.LevelInfo)
			<-ctx.Done()
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return d, nil
}

// setUp returns the path of the config.
func (d *demo) setUp(ctx context.Context) (string, error) {
	d.say("Starting etcd and kube-apiserver on loopback.")
	plane, err := controlplane.Start(ctx)
	if err != nil {
		return "", err
	}
	if err := d.Defer("control plane", func(context.Context) error { return plane.Close() }); err != nil {
		return "", err
	}
	d.server = plane.Server
	path := plane.Path("clustercache.yaml")
	return path, os.WriteFile(path, fmt.Appendf(nil, demoConfig, d.server.AdminKubeconfig), 0o600)
}

func (d *demo) tour(ctx context.Context) error {
	const namespace = "/clusters/local/v1/namespaces?name=kube-system"
	steps := []struct {
		say        string
		do         func(context.Context) error
		path, want string
	}{
		{"Every answer says how fresh it is.", nil, namespace, `"fresh":true`},
		{"The config asks for widgets, which this server lacks. The worker tree says so.", nil, "/debug/workers?format=text", "not served"},
		{"Killing the API server.", func(context.Context) error { return d.server.Kill() }, namespace, `connection refused`},
		{"Starting it again. The cache recovers by itself.", d.server.Start, namespace, `"fresh":true`},
	}
	for _, step := range steps {
		d.say("%s", step.say)
		if step.do != nil {
			if err := step.do(ctx); err != nil {
				return err
			}
		}
		if err := d.show(ctx, step.path, step.want); err != nil {
			return err
		}
	}
	return nil
}

// show prints the answer at path, once it contains want.
func (d *demo) show(ctx context.Context, path, want string) error {
	wait := retry.Wait{Backoff: retry.Backoff{Max: 250 * time.Millisecond}, Timeout: 2 * time.Minute}
	return retry.Until(ctx, path, wait, func(ctx context.Context) (bool, string, error) {
		_, body, err := get(ctx, d.url+path)
		if err != nil || !strings.Contains(body, want) {
			return false, "it does not yet say " + want, err
		}
		fmt.Fprintf(d.out, "\n$ curl '%s%s'\n%s\n", d.url, path, strings.TrimSpace(body))
		return true, "", nil
	})
}

func (d *demo) say(format string, args ...any) { fmt.Fprintf(d.out, "\n# "+format+"\n", args...) }

func get(ctx context.Context, url string) (code int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	// A zero transport uses no proxy, and this one leaves no connection behind.
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}
