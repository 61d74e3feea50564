package controlplane

import (
	"cmp"
	"context"
	"os"
	"time"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/clustercache/internal/kube"
	"github.com/sexton/sexton/examples/clustercache/internal/process"
	"github.com/sexton/sexton/retry"
)

// An APIServer is a kube-apiserver that can be killed, and started again at the
// same address. Start, Kill and Signal are for one goroutine at a time.
type APIServer struct {
	plane *Plane
	name  string
	port  string
	proc  *process.Process
}

// NewAPIServer starts an API server and waits until it is ready.
func (p *Plane) NewAPIServer(ctx context.Context) (*APIServer, error) {
	ports, err := freePorts(1)
	if err != nil {
		return nil, err
	}
	s := &APIServer{plane: p, name: "kube-apiserver-" + ports[0], port: ports[0]}
	return s, s.Start(ctx)
}

// Start starts a server that was killed, and waits until it is ready.
func (s *APIServer) Start(ctx context.Context) error {
	p := s.plane
	proc, err := p.spawn(ctx, s.name, p.programs.APIServer,
		"--etcd-servers="+p.etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port="+s.port,
		"--endpoint-reconciler-type=none", // the default refuses a loopback address
		"--tls-cert-file="+p.Path("tls.crt"),
		"--tls-private-key-file="+p.Path("tls.key"),
		"--token-auth-file="+p.Path("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://127.0.0.1",
		"--service-account-key-file="+p.Path("tls.key"),
		"--service-account-signing-key-file="+p.Path("tls.key"),
		"--service-cluster-ip-range=10.0.0.0/24",
	)
	if err != nil {
		return err
	}
	s.proc = proc
	return catacomb.Run(ctx, "start "+s.name, s.awaitReady)
}

func (s *APIServer) awaitReady(ctx context.Context, c *catacomb.Catacomb) error {
	client, err := kube.Connect(c, s.Endpoint(s.plane.Admin))
	if err != nil {
		return err
	}
	wait := retry.Wait{
		Backoff:        retry.Backoff{Max: 250 * time.Millisecond},
		Timeout:        3 * time.Minute,
		AttemptTimeout: 5 * time.Second,
	}
	return retry.Until(ctx, s.name, wait, func(ctx context.Context) (bool, string, error) {
		select {
		case <-s.plane.Dying():
			return false, "", retry.Permanent(cmp.Or(s.plane.Wait(), catacomb.ErrDying))
		default:
			return true, "", client.Ready(ctx)
		}
	})
}

// Kill ends the server without warning, as a crash would.
func (s *APIServer) Kill(ctx context.Context) error { return catacomb.Stop(ctx, s.proc) }

// Signal sends sig to the server: SIGSTOP freezes it, and SIGCONT thaws it.
func (s *APIServer) Signal(sig os.Signal) error { return s.proc.Signal(sig) }

// Endpoint returns the address of the server, with token as the credentials.
func (s *APIServer) Endpoint(token string) kube.Endpoint {
	return kube.Endpoint{
		Cluster: clientcmdapi.Cluster{Server: "https://127.0.0.1:" + s.port, CertificateAuthorityData: s.plane.cert},
		User:    clientcmdapi.AuthInfo{Token: token},
	}
}
