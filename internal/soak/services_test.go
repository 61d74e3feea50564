package soak_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os/exec"
	"sync"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/service"
)

// A pipeListener serves in memory, since a socket would stop the simulated clock.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	close  func()
}

func newPipeListener(release func()) *pipeListener {
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	l.close = sync.OnceFunc(func() { close(l.closed); release() })
	return l
}

func (l *pipeListener) Addr() net.Addr { return new(net.UnixAddr) }
func (l *pipeListener) Close() error   { l.close(); return nil }

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// get makes a request, and reads until the server or ctx ends it.
func (l *pipeListener) get(ctx context.Context, path string) {
	client, server := net.Pipe()
	defer client.Close()
	defer context.AfterFunc(ctx, func() { _ = client.Close() })()
	select {
	case l.conns <- server:
		_, _ = io.WriteString(client, "GET "+path+" HTTP/1.0\r\n\r\n") // either may be cut off by a stop
		_, _ = io.Copy(io.Discard, client)
	case <-l.closed:
	}
}

// services runs an HTTP server with a client, and now and then a process.
func services(_ context.Context, c *catacomb.Catacomb, inj injector) error {
	handler := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		defer inj.acquire("request")()
		if r.URL.Path == "/slow" { // it outlasts the grace, and ignores the client's leaving
			_ = sleep(context.Background(), 3*tick)
		}
	})
	listener := newPipeListener(inj.acquire("listener"))
	err := service.Serve(c, service.HTTP{
		// A pipe is kept until its deadline, even once it is closed, so that has to be near.
		Server: &http.Server{Handler: handler, ReadHeaderTimeout: 20 * tick}, Listener: listener,
		Grace: 2 * tick, Last: inj.chance(3),
	})
	if err != nil {
		return err
	}
	// The simulated clock stands still while a process runs, so this one ends at once.
	if program, err := exec.LookPath("true"); err == nil && inj.chance(20) {
		if err := service.Exec(c, service.Process{Cmd: exec.Command(program)}); err != nil {
			return err
		}
	}
	client := inj.fork()
	return c.Keep("client", func(ctx context.Context) error {
		return client.repeat(ctx, 2, func() error {
			switch {
			case client.chance(3):
				listener.get(ctx, "/slow")
			case client.chance(1):
				listener.get(ctx, "/")
			}
			return nil
		})
	})
}
