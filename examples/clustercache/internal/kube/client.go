// Package kube connects to a Kubernetes API server on behalf of a catacomb.
package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/sexton/sexton/catacomb"
)

// A Client is a dynamic client, and one for Leases, whose connections have an owner.
type Client struct {
	dynamic.Interface
	coordinationv1.LeasesGetter
	rest rest.Interface
}

// Connect returns a client whose connections are closed when c has stopped, after
// any cleanup that is deferred later. It sends nothing yet.
//
// Left to itself, client-go shares connections among clients and has no Close, so
// a restarted worker would inherit the very connection that had hung.
func Connect(c *catacomb.Catacomb, e Endpoint) (*Client, error) {
	cfg, err := e.restConfig()
	if err != nil {
		return nil, err
	}
	cfg = dynamic.ConfigFor(cfg)
	cfg.QPS = -1 // a probe must not queue behind lists; the server has flow control
	if cfg.Dial, err = ownedDialer(c); err != nil {
		return nil, err
	}
	client, err := rest.UnversionedRESTClientFor(cfg)
	if err != nil {
		return nil, err
	}
	leases, err := coordinationv1.NewForConfigAndClient(cfg, client.Client)
	if err != nil {
		return nil, err
	}
	return &Client{dynamic.New(client), leases, client}, nil
}

func ownedDialer(c *catacomb.Catacomb) (connrotation.DialFunc, error) {
	open, shut := context.WithCancel(context.Background())
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 30 * time.Second}).DialContext)
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		// net/http lets a dial outlive the request that wanted it.
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(open, cancel)()
		conn, err := dialer.DialContext(ctx, network, address)
		if err == nil && open.Err() != nil {
			return nil, errors.Join(net.ErrClosed, conn.Close())
		}
		return conn, err
	}
	return dial, c.Defer("close connections", func(context.Context) error {
		shut()
		dialer.CloseAll()
		return nil
	})
}

// Get returns the body at a path of the server. It tries once.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	return c.rest.Get().AbsPath(path).MaxRetries(0).DoRaw(ctx)
}

var failedCheck = regexp.MustCompile(`(?m)^\[-\](\S+)`)

// Ready returns nil if the server answers, accepts the credentials, and says that
// it can serve, which includes reaching its etcd.
func (c *Client) Ready(ctx context.Context) error {
	body, err := c.Get(ctx, "/readyz")
	if check := failedCheck.FindSubmatch(body); err != nil && check != nil {
		return fmt.Errorf("the server is not ready: its check %q fails", check[1])
	}
	if apierrors.IsUnauthorized(err) {
		return fmt.Errorf("the credentials are refused: %w", err)
	}
	return err
}

// Namespaced says whether the objects of r live in namespaces.
func (c *Client) Namespaced(ctx context.Context, r Resource) (bool, error) {
	group := r.GVR().GroupVersion().String()
	root := "/apis/"
	if r.Group == "" {
		root = "/api/"
	}
	body, err := c.Get(ctx, root+group)
	if apierrors.IsNotFound(err) {
		return false, fmt.Errorf("not served: the server has no API %s", group)
	} else if err != nil {
		return false, err
	}
	var list metav1.APIResourceList
	if err := json.Unmarshal(body, &list); err != nil {
		return false, fmt.Errorf("read the resources of %s: %w", group, err)
	}
	for _, served := range list.APIResources {
		switch {
		case served.Name == r.Resource && slices.Contains(served.Verbs, "watch"):
			return served.Namespaced, nil
		case served.Name == r.Resource:
			return false, fmt.Errorf("not served: %s cannot be watched", r.Resource)
		case served.SingularName == r.Resource || slices.Contains(served.ShortNames, r.Resource):
			return false, fmt.Errorf("not served: write %s/%s", group, served.Name)
		}
	}
	return false, fmt.Errorf("not served: API %s has no %s", group, r.Resource)
}
