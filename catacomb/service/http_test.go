package service_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/catacomb/inspect"
	"github.com/sexton/sexton/catacomb/service"
	"github.com/sexton/sexton/internal/pause"
)

var errBoom = errors.New("boom")

// A pipeListener is in memory, so that a server can run in a bubble.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	broken chan struct{}
	once   sync.Once
}

func listen() *pipeListener {
	return &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{}), broken: make(chan struct{})}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	case <-l.broken:
		return nil, errBoom
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

// get sends a request, and yields all that comes back before the connection closes.
func (l *pipeListener) get() <-chan string {
	answer := make(chan string, 1)
	ours, theirs := net.Pipe()
	select {
	case l.conns <- theirs:
	case <-l.closed:
		answer <- "refused"
		return answer
	}
	go func() {
		defer ours.Close()
		_, _ = io.WriteString(ours, "GET / HTTP/1.1\r\nHost: pipe\r\nConnection: close\r\n\r\n")
		data, _ := io.ReadAll(ours)
		answer <- string(data)
	}()
	synctest.Wait()
	return answer
}

func serve(t *testing.T, c *catacomb.Catacomb, s service.HTTP, handle http.HandlerFunc) *pipeListener {
	t.Helper()
	l := listen()
	if s.Server == nil {
		s.Server = new(http.Server)
	}
	s.Server.Handler, s.Listener = handle, l
	require.NoError(t, service.Serve(c, s))
	return l
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func TestARequestInFlightFinishesButNoOtherIsAccepted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := catacombtest.Owner(t)
		l := serve(t, c, service.HTTP{}, func(w http.ResponseWriter, r *http.Request) {
			if pause.Sleep(3*time.Second, r.Context().Done()) {
				hello(w, r)
			}
		})
		answer, began := l.get(), time.Now()
		c.Kill()
		synctest.Wait()
		assert.Equal(t, "refused", <-l.get())
		assert.Contains(t, <-answer, "hello")
		assert.NoError(t, c.Wait())
		assert.Less(t, time.Since(began), 4*time.Second)
	})
}

func TestHandlersAreInterruptedAfterTheGraceAndEndBeforeTheCleanups(t *testing.T) {
	type key struct{}
	ownBase := &http.Server{BaseContext: func(net.Listener) context.Context { return context.WithValue(context.Background(), key{}, 1) }}
	for name, tc := range map[string]struct {
		server *http.Server
		block  http.HandlerFunc
	}{
		"streaming": {block: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }},
		"under the server's own base context": {ownBase, func(_ http.ResponseWriter, r *http.Request) {
			if r.Context().Value(key{}) == 1 {
				<-r.Context().Done()
			}
		}},
		"hijacked": {block: func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			_, _ = conn.Read(make([]byte, 1))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, c := catacombtest.Owner(t)
				var returned atomic.Bool
				l := serve(t, c, service.HTTP{Server: tc.server, Grace: time.Minute}, func(w http.ResponseWriter, r *http.Request) {
					tc.block(w, r)
					time.Sleep(time.Hour)
					returned.Store(true)
				})
				require.NoError(t, c.Defer("database", func(context.Context) error {
					assert.True(t, returned.Load())
					return nil
				}))
				answer, began := l.get(), time.Now()
				c.Kill()
				<-answer
				assert.Equal(t, time.Minute, time.Since(began), "the connection is closed")
				assert.NoError(t, c.Wait())
				assert.Equal(t, time.Minute+time.Hour, time.Since(began))
			})
		})
	}
}

func TestAHijackedConnectionGetsTheDefaultGrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := catacombtest.Owner(t)
		answer := serve(t, c, service.HTTP{}, func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			for {
				if _, err := io.WriteString(conn, "."); err != nil {
					return
				}
				time.Sleep(3 * time.Second)
			}
		}).get()
		c.Kill()
		assert.Equal(t, "....", <-answer)
	})
}

func TestLastServesUntilAllElseHasStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := catacombtest.Owner(t)
		slow := func(context.Context) error {
			time.Sleep(time.Hour)
			return nil
		}
		require.NoError(t, c.Defer("earlier", slow))
		l := serve(t, c, service.HTTP{Name: "probes", Last: true}, hello)
		require.NoError(t, errors.Join(c.Defer("later", slow), c.Go("job", slow)))
		c.Kill()
		for range 3 {
			time.Sleep(59 * time.Minute)
			assert.Contains(t, <-l.get(), "hello")
			assert.Contains(t, c.Report().String(), "probes [running] serving on pipe")
		}
		assert.NoError(t, c.Wait())
		assert.Equal(t, "refused", <-l.get())
	})
}

func TestAServerThatIsLastIsNotCalledStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := catacombtest.Owner(t)
		serve(t, c, service.HTTP{Name: "probes", Last: true}, hello)
		require.NoError(t, c.Go("job", func(context.Context) error {
			time.Sleep(time.Hour)
			return nil
		}))
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var stuck *catacomb.StuckError
		require.ErrorAs(t, catacomb.Stop(ctx, c), &stuck)
		assert.Len(t, stuck.Workers, 1)
		var paths []string
		for _, p := range inspect.Problems(c) {
			paths = append(paths, p.Path)
		}
		assert.Equal(t, []string{t.Name() + "/job"}, paths)
		assert.NoError(t, c.Wait())
	})
}

func TestAFailureEndsTheDrainOfAHandler(t *testing.T) {
	for _, last := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			_, c := catacombtest.Owner(t)
			answer := serve(t, c, service.HTTP{Last: last}, func(_ http.ResponseWriter, r *http.Request) {
				ctx, cancel := catacomb.Drain(r.Context(), time.Minute)
				defer cancel()
				<-ctx.Done()
			}).get()
			began := time.Now()
			c.Fail(errBoom)
			<-answer
			assert.Zero(t, time.Since(began))
			assert.ErrorIs(t, catacombtest.Died(t, c), errBoom)
		})
	}
}

func TestARequestThatWasCancelledIsNotAnswered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := catacombtest.Owner(t)
		l := serve(t, c, service.HTTP{}, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		var answers []<-chan string
		for range 200 {
			answers = append(answers, l.get())
		}
		c.Kill()
		var all string
		for _, answer := range answers {
			all += <-answer
		}
		assert.Zero(t, strings.Count(all, "200 OK"))
	})
}

func TestAConnectionWithNoRequestDoesNotDelayAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, c := catacombtest.Owner(t)
		states := make(chan http.ConnState, 10)
		server := &http.Server{ConnState: func(_ net.Conn, state http.ConnState) { states <- state }}
		ours, theirs := net.Pipe()
		defer ours.Close()
		serve(t, c, service.HTTP{Server: server}, hello).conns <- theirs
		assert.Equal(t, http.StateNew, <-states)
		began := time.Now()
		require.NoError(t, catacomb.Stop(t.Context(), c))
		assert.Less(t, time.Since(began), time.Second)
	})
}

func TestAServerThatEndsFailsItsOwnerAtOnce(t *testing.T) {
	for _, last := range []bool{false, true} {
		for want, end := range map[error]func(*pipeListener, *http.Server){
			errBoom:           func(l *pipeListener, _ *http.Server) { close(l.broken) },
			catacomb.ErrEnded: func(_ *pipeListener, s *http.Server) { _ = s.Close() },
		} {
			synctest.Test(t, func(t *testing.T) {
				ctx, c := catacombtest.Owner(t)
				server := new(http.Server)
				l := serve(t, c, service.HTTP{Server: server, Last: last}, func(http.ResponseWriter, *http.Request) { time.Sleep(time.Minute) })
				l.get()
				end(l, server)
				synctest.Wait()
				assert.Error(t, ctx.Err())
				err := catacombtest.Died(t, c)
				assert.ErrorIs(t, err, want)
				assert.Regexp(t, "^"+t.Name()+"/http: [^;]*$", err)
			})
		}
	}
}

func TestServeClosesTheListenerWhenItFails(t *testing.T) {
	_, running := catacombtest.Owner(t)
	_, dying := catacombtest.Owner(t)
	dying.Kill()
	for want, tc := range map[string]struct {
		c *catacomb.Catacomb
		s service.HTTP
	}{
		"HTTP.Server is nil":            {running, service.HTTP{}},
		"HTTP.Grace is negative: -1ns":  {running, service.HTTP{Server: new(http.Server), Grace: -1}},
		"the catacomb is nil":           {nil, service.HTTP{Server: new(http.Server)}},
		"catacomb is dying":             {dying, service.HTTP{Server: new(http.Server), Last: true}},
		"catacomb has not been invoked": {new(catacomb.Catacomb), service.HTTP{Server: new(http.Server)}},
	} {
		l := listen()
		tc.s.Listener = l
		assert.EqualError(t, service.Serve(tc.c, tc.s), `service "http": `+want)
		assert.True(t, pause.Closed(l.closed), want)
	}
	assert.ErrorContains(t, service.Serve(running, service.HTTP{Server: new(http.Server)}), "HTTP.Listener is nil")
}

func TestAStopJustAfterServeClosesTheListener(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for i := range 200 {
			_, c := catacombtest.Owner(t)
			l := serve(t, c, service.HTTP{Last: i%2 == 0}, hello)
			require.NoError(t, catacomb.Stop(t.Context(), c))
			require.True(t, pause.Closed(l.closed))
		}
	})
}
