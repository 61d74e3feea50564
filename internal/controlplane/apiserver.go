package controlplane

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"
)

// An APIServer is a kube-apiserver that can be killed, and started again at the
// same address. Start, Kill and Signal are for one goroutine at a time.
type APIServer struct {
	URL string

	// These are paths. Each file has one context, "local", which is current.
	AdminKubeconfig, UserKubeconfig string

	plane *Plane
	port  string
	flags []string
	proc  *Process
}

// NewAPIServer starts another API server on the same etcd, with any further flags,
// and waits until it is ready. A test can take it down without disturbing others.
func (p *Plane) NewAPIServer(ctx context.Context, flags ...string) (*APIServer, error) {
	ports, err := FreePorts(1)
	if err != nil {
		return nil, err
	}
	s := &APIServer{
		URL:             "https://127.0.0.1:" + ports[0],
		AdminKubeconfig: p.Path("admin-" + ports[0] + ".kubeconfig"),
		UserKubeconfig:  p.Path("user-" + ports[0] + ".kubeconfig"),
		plane:           p,
		port:            ports[0],
		flags:           flags,
	}
	err = errors.Join(
		p.writeKubeconfig(s.AdminKubeconfig, s.URL, p.AdminToken),
		p.writeKubeconfig(s.UserKubeconfig, s.URL, p.UserToken),
	)
	if err != nil {
		return nil, err
	}
	return s, s.Start(ctx)
}

// Start starts a server that was killed, and waits until it is ready.
func (s *APIServer) Start(ctx context.Context) error {
	p := s.plane
	proc, err := p.spawn("kube-apiserver-"+s.port, p.programs.APIServer, append([]string{
		"--etcd-servers=" + p.etcdURL,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port=" + s.port,
		"--endpoint-reconciler-type=none", // the default refuses a loopback address
		"--tls-cert-file=" + p.Path("tls.crt"),
		"--tls-private-key-file=" + p.Path("tls.key"),
		"--token-auth-file=" + p.Path("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://127.0.0.1",
		"--service-account-key-file=" + p.Path("tls.key"),
		"--service-account-signing-key-file=" + p.Path("tls.key"),
		"--service-cluster-ip-range=10.0.0.0/24",
	}, s.flags...)...)
	if err != nil {
		return err
	}
	s.proc = proc
	return s.await(ctx, "kube-apiserver", func(ctx context.Context) error {
		if _, err := s.Do(ctx, http.MethodGet, "/readyz", ""); err != nil {
			return err
		}
		// A new server can be ready before it has made this.
		_, err := s.Do(ctx, http.MethodGet, "/api/v1/namespaces/default", "")
		return err
	})
}

// Kill ends the server without warning, as a crash would, and waits until it has gone.
func (s *APIServer) Kill() error {
	s.proc.Kill()
	return s.proc.Wait()
}

// Signal sends sig to the server: SIGSTOP freezes it, and SIGCONT thaws it.
func (s *APIServer) Signal(sig os.Signal) error { return s.proc.Signal(sig) }

// await calls check until it succeeds, or a server that it needs has ended.
func (s *APIServer) await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		for _, proc := range []*Process{s.plane.etcd, s.proc} {
			select {
			case <-proc.Dead():
				return fmt.Errorf("wait for %s: %w", what, cmp.Or(proc.Wait(), errors.New("a server has ended")))
			default:
			}
		}
		if ctx.Err() != nil {
			return fmt.Errorf("wait for %s: %w: %w", what, ctx.Err(), err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
