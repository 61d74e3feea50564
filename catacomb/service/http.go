package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/internal/lifecycle"
)

// HTTP describes a server to [Serve].
type HTTP struct {
	// Name is the last part of its path. The default is "http".
	Name string

	// Server is required. Serve wraps its Handler, ConnContext and ConnState, so make a
	// new one for each call, and use it for nothing else. Without a BaseContext, a
	// request's context has the values of the catacomb's.
	Server *http.Server

	// Listener is required. For TLS, wrap it with [crypto/tls.NewListener], with "h2"
	// among the NextProtos for HTTP/2. Server.TLSConfig alone does not turn TLS on.
	Listener net.Listener

	// Grace is how long requests may run on once the server is stopping. The default is 10 s.
	Grace time.Duration

	// Last keeps the server up until all else of the catacomb's has stopped, its
	// cleanups included. It suits probes and the inspect page, which are needed most
	// when a shutdown is stuck.
	Last bool
}

// Serve runs an HTTP server until c starts dying. The server then stops accepting, and
// gives its requests Grace to finish. After that it cancels their contexts and closes
// their connections, so that no client takes part of an answer for the whole. Either way
// it waits for the handlers, those that have hijacked their connections too, before c's
// cleanups run. A hijacked connection whose handler has returned is the program's to close.
//
// Serve takes the listener even if it fails, as it does with [catacomb.ErrDying].
func Serve(c *catacomb.Catacomb, s HTTP) (err error) {
	s.Name = cmp.Or(s.Name, "http")
	if lifecycle.IsNil(s.Listener) {
		return fmt.Errorf("service %q: HTTP.Listener is nil", s.Name)
	}
	defer func() {
		if err != nil {
			_ = s.Listener.Close()
			err = fmt.Errorf("service %q: %w", s.Name, err)
		}
	}()
	if s.Server == nil {
		return errors.New("HTTP.Server is nil")
	}
	if err := check(c, "HTTP.Grace", s.Grace); err != nil {
		return err
	}
	server := &httpServer{HTTP: s, owner: c, idle: make(chan struct{})}
	if s.Last {
		return lifecycle.NodeOf(c).KeepLast(s.Name, server.run)
	}
	return c.Keep(s.Name, server.run)
}

type httpServer struct {
	HTTP
	owner *catacomb.Catacomb

	mu      sync.Mutex
	active  int           // handlers
	closing bool          // no handler may start
	idle    chan struct{} // closed once it is closing and none is active

	unused sync.Map // has as keys the connections on which no request has come
}

func (s *httpServer) run(ctx context.Context) error {
	catacomb.SetStatus(ctx, fmt.Sprint("serving on ", s.Listener.Addr()))
	forced, force := context.WithCancel(context.WithoutCancel(ctx))
	s.wrap(forced)

	ctx, stop := context.WithCancel(ctx)
	var shutdown sync.WaitGroup
	shutdown.Go(func() {
		<-ctx.Done()
		s.shutDown(forced, force)
	})
	defer shutdown.Wait()
	defer stop()

	err := s.Server.Serve(s.Listener)
	if errors.Is(err, http.ErrServerClosed) {
		err = fmt.Errorf("%w: %w", catacomb.ErrEnded, err)
	}
	if !lifecycle.ScopeOf(ctx).Stopping() {
		failNow(ctx, s.owner, err)
	}
	// Shutdown would wait 5 s for each of these, though it answers none. Browsers open them
	// ahead of need.
	for conn := range s.unused.Range {
		_ = conn.(net.Conn).Close()
	}
	return nil
}

type connKey struct{}

// wrap makes the server track its connections and handlers, and interrupt them when forced ends.
func (s *httpServer) wrap(forced context.Context) {
	if s.Server.BaseContext == nil {
		s.Server.BaseContext = func(net.Listener) context.Context { return forced }
	}
	connContext, connState, handler := s.Server.ConnContext, s.Server.ConnState, s.Server.Handler
	if handler == nil {
		handler = http.DefaultServeMux
	}
	s.Server.ConnContext = func(ctx context.Context, conn net.Conn) context.Context {
		if connContext != nil {
			ctx = connContext(ctx, conn)
		}
		return context.WithValue(ctx, connKey{}, conn)
	}
	s.Server.ConnState = func(conn net.Conn, state http.ConnState) {
		switch {
		case !lifecycle.Comparable(conn):
		case state == http.StateNew:
			s.unused.Store(conn, nil)
		default:
			s.unused.Delete(conn)
		}
		if connState != nil {
			connState(conn, state)
		}
	}
	s.Server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.begin() {
			panic(http.ErrAbortHandler) // its connection is being closed
		}
		defer s.end()
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		interrupt := func() {
			cancel()
			if conn, ok := ctx.Value(connKey{}).(net.Conn); ok {
				_ = conn.Close() // Server.Close leaves a hijacked one open
			}
		}
		defer context.AfterFunc(forced, interrupt)()
		defer func() {
			if forced.Err() != nil {
				interrupt() // before net/http can complete the answer, as a success
			}
		}()
		r = r.WithContext(ctx)
		defer func() {
			if r.MultipartForm != nil {
				_ = r.MultipartForm.RemoveAll() // net/http does this only for the request that it made
			}
		}()
		handler.ServeHTTP(w, r)
	})
}

func (s *httpServer) begin() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closing {
		s.active++
	}
	return !s.closing
}

func (s *httpServer) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.active--; s.active == 0 && s.closing {
		close(s.idle)
	}
}

func (s *httpServer) shutDown(ctx context.Context, force context.CancelFunc) {
	grace := cmp.Or(s.Grace, defaultGrace)
	catacomb.SetStatus(ctx, fmt.Sprintf("giving its requests up to %v to finish", grace))
	orderly, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_ = s.Server.Shutdown(orderly) // it does not wait for hijacked connections

	s.mu.Lock()
	if s.closing = true; s.active == 0 {
		close(s.idle)
	}
	s.mu.Unlock()
	select {
	case <-s.idle:
	case <-orderly.Done():
	}

	s.mu.Lock()
	active := s.active
	s.mu.Unlock()
	force()
	_ = s.Server.Close()
	if active > 0 {
		catacomb.SetStatus(ctx, "waiting for handlers whose requests it has cancelled")
		lifecycle.LogRepeated(ctx, slog.LevelWarn, "cancelled requests that outlasted the grace", "requests", active, "grace", grace)
	}
	<-s.idle
}
