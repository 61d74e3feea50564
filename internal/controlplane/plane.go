package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
)

// User is the name of the plain user, for the subject of a role binding.
const User = "guest"

// A Plane is an etcd and the API servers that share it.
type Plane struct {
	// Server is the first API server.
	Server *APIServer

	// AdminToken may do anything. UserToken is [User]'s, who may do nothing until
	// given a role.
	AdminToken, UserToken string

	// CA is the servers' self-signed certificate, in PEM.
	CA []byte

	programs  Programs
	dir       string
	etcd      *Process
	etcdURL   string
	transport *http.Transport

	mu        sync.Mutex
	processes []*Process
	closed    bool
}

// Start starts etcd and one API server, and waits until that is ready. They outlive
// ctx, and last until [Plane.Close].
func Start(ctx context.Context) (*Plane, error) {
	programs, err := Find()
	if err != nil {
		return nil, err
	}
	p := &Plane{AdminToken: rand.Text(), UserToken: rand.Text(), programs: programs}
	if p.dir, err = os.MkdirTemp("", "controlplane-"); err != nil {
		return nil, err
	}
	if err := p.start(ctx); err != nil {
		_ = p.Close() // it would repeat err
		return nil, err
	}
	return p, nil
}

func (p *Plane) start(ctx context.Context) error {
	if err := p.writeCredentials(); err != nil {
		return err
	}
	ports, err := FreePorts(2)
	if err != nil {
		return err
	}
	p.etcdURL = "http://127.0.0.1:" + ports[0]
	peerURL := "http://127.0.0.1:" + ports[1]
	p.etcd, err = p.spawn("etcd", p.programs.Etcd,
		"--data-dir="+p.Path("etcd"),
		"--listen-client-urls="+p.etcdURL,
		"--advertise-client-urls="+p.etcdURL,
		"--listen-peer-urls="+peerURL,
		"--initial-advertise-peer-urls="+peerURL,
		"--initial-cluster=default="+peerURL,
		"--unsafe-no-fsync",
	)
	if err != nil {
		return err
	}
	p.Server, err = p.NewAPIServer(ctx)
	return err
}

// Path returns the path of a file that is removed with the plane.
func (p *Plane) Path(name string) string { return filepath.Join(p.dir, name) }

// Close kills the servers and removes their files. Its error includes the failure
// of any server that ended by itself.
func (p *Plane) Close() error {
	p.mu.Lock()
	p.closed = true
	processes := p.processes
	p.mu.Unlock()

	var errs []error
	for _, proc := range slices.Backward(processes) {
		proc.Kill()
		errs = append(errs, proc.Wait())
	}
	return errors.Join(append(errs, os.RemoveAll(p.dir))...)
}

func (p *Plane) spawn(name, program string, args ...string) (*Process, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the control plane is closed")
	}
	cmd := exec.Command(program, args...)
	cmd.Env = []string{} // etcd takes settings from ETCD_ variables
	proc, err := StartProcess(cmd, p.Path(name+".log"))
	if err == nil {
		p.processes = append(p.processes, proc)
	}
	return proc, err
}

// FreePorts returns n loopback ports that were free a moment ago.
func FreePorts(n int) ([]string, error) {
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
