// Package controlplane runs a real etcd and kube-apiserver on loopback, for the
// demo and the tests. There is no controller manager, scheduler or node.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"k8s.io/client-go/util/cert"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/examples/clustercache/internal/process"
)

// A Plane is a worker that owns an etcd, and the API servers that share it. It fails
// if one of them does, and removes their files when it has stopped.
type Plane struct {
	catacomb.Catacomb

	// Admin and Guest are bearer tokens. The first may do anything; the second, the
	// user "guest", nothing until it is given a role.
	Admin, Guest string

	programs Programs
	dir      string
	etcdURL  string
	cert     []byte
}

// New starts a plane that has no API server yet.
func New(ctx context.Context, programs Programs) (*Plane, error) {
	p := &Plane{Admin: rand.Text(), Guest: rand.Text(), programs: programs}
	if err := catacomb.Invoke(ctx, catacomb.Plan{Name: "control plane", Site: &p.Catacomb}); err != nil {
		return nil, err
	}
	if err := p.start(ctx); err != nil {
		p.Kill()
		return nil, errors.Join(err, p.Wait())
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context) (err error) {
	if p.dir, err = os.MkdirTemp("", "clustercache-"); err != nil {
		return err
	}
	if err := p.Defer("remove files", func(context.Context) error { return os.RemoveAll(p.dir) }); err != nil {
		return err
	}
	if err := p.writeCredentials(); err != nil {
		return err
	}
	ports, err := freePorts(2)
	if err != nil {
		return err
	}
	p.etcdURL = "http://127.0.0.1:" + ports[0]
	peerURL := "http://127.0.0.1:" + ports[1]
	_, err = p.spawn(ctx, "etcd", p.programs.Etcd,
		"--data-dir="+p.Path("etcd"),
		"--listen-client-urls="+p.etcdURL,
		"--advertise-client-urls="+p.etcdURL,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync",
	)
	return err
}

// Path returns the path of a file that is removed with the plane.
func (p *Plane) Path(name string) string { return filepath.Join(p.dir, name) }

// writeCredentials makes them once, so that clients outlive a server's restart.
func (p *Plane) writeCredentials() error {
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	p.cert = certificate
	tokens := fmt.Appendf(nil, "%s,admin,admin,system:masters\n%s,guest,guest\n", p.Admin, p.Guest)
	return errors.Join(
		os.WriteFile(p.Path("tls.crt"), certificate, 0o600),
		os.WriteFile(p.Path("tls.key"), key, 0o600),
		os.WriteFile(p.Path("tokens.csv"), tokens, 0o600),
	)
}

func (p *Plane) spawn(ctx context.Context, name, program string, args ...string) (*process.Process, error) {
	cmd := exec.Command(program, args...)
	cmd.Env = []string{} // etcd takes settings from ETCD_ variables
	// The server lasts as long as the plane, not as long as the call that starts it.
	proc, err := process.Start(context.WithoutCancel(ctx), name, cmd, p.Path(name+".log"))
	if err != nil {
		return nil, err
	}
	return proc, p.Add(proc)
}

func freePorts(n int) ([]string, error) {
	var ports []string
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close() // held until the end, so that the ports differ
		_, port, _ := net.SplitHostPort(l.Addr().String())
		ports = append(ports, port)
	}
	return ports, nil
}
