package fields

import (
	"foreign/api"
	"standin/context"
	"standin/tomb"
)

type (
	session interface {
		WatchRows() api.Watcher
		Close() error
	}
	lease interface {
		api.Watcher
		Release(reason string)
	}
)

// A tenant's workers end without a call of Kill, but for one.
type tenant struct {
	closed, open session
	rows, lost   api.Watcher
	lease        lease
}

func (r *tenant) read(newLease func() lease) {
	r.rows = r.closed.WatchRows()
	r.lost = r.open.WatchRows() // want `kept in field lost`
	r.lease = newLease()
	<-r.rows.Changes()
	<-r.lost.Changes()
	<-r.lease.Changes()
}

func (r *tenant) close() error {
	r.lease.Release("done")
	return r.closed.Close()
}

type (
	outside struct{ w api.Watcher }
	inside  struct{ w api.Watcher }
)

func storedAfterConversion(o *outside) {
	in := (*inside)(o)
	in.w = api.NewTicker()
	<-in.w.Changes()
}

func (o *outside) close() { o.w.Kill() }

type pump struct {
	tomb     tomb.Tomb
	parent   <-chan struct{}
	commands chan string
}

func (p *pump) Kill()               { p.tomb.Kill(nil) }
func (p *pump) Wait() error         { return p.tomb.Wait() }
func (p *pump) Changes() <-chan int { return nil }
func (p *pump) Exit()               { p.commands <- "exit" }

func newPump() *pump {
	p := &pump{}
	p.tomb.Go(func() error { <-p.commands; return nil })
	return p
}

func (p *pump) child() *pump {
	c := &pump{parent: p.tomb.Dying()}
	c.tomb.Go(func() error { <-c.parent; return nil })
	return c
}

type (
	option func(*context.Context)
	scope  interface{ NewTicker() *api.Ticker }
)

func withContext(ctx context.Context) option { return func(p *context.Context) { *p = ctx } }

func newWithOption(apply option) *api.Ticker {
	ctx := context.Background()
	apply(&ctx)
	return api.NewUntilDone(ctx)
}

func newInScope(s *api.Scope) *api.Ticker { return s.NewTicker() }

// A plant's workers are told to stop by something that is not an argument of their constructors.
type plant struct {
	signalled api.Watcher
	commanded *pump
}

func (p *plant) run(ctx context.Context, s *api.Scope, unknown scope, parent *pump, how int) {
	newInClosure := func() *api.Ticker { return api.NewUntilDone(ctx) }
	switch how {
	case 0:
		p.signalled = newInScope(s)
	case 1:
		p.signalled = unknown.NewTicker()
	case 2:
		p.signalled = newInClosure()
	case 3:
		p.signalled = newWithOption(withContext(ctx))
	default:
		p.signalled = parent.child()
	}
	p.commanded = newPump()
	<-p.signalled.Changes()
	<-p.commanded.Changes()
}

func (p *plant) close() { p.commanded.Exit() }
