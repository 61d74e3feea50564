package fields

import "foreign/api"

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
