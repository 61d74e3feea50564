package lease

import (
	"cmp"
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/sexton/sexton/watcher"
)

// A view is what a replica knows of the lease. It is timed by that replica's own
// clock, so the replicas' clocks need not agree.
type view struct {
	holder    string
	leadUntil time.Time // the deadline set by this replica's last good write

	readErr, writeErr error
}

func (v view) leads(identity string, now time.Time) bool {
	return v.holder == identity && now.Before(v.leadUntil)
}

func (v view) err() error { return cmp.Or(v.readErr, v.writeErr) }

func (v view) String() string {
	switch {
	case v.err() != nil:
		return v.err().Error()
	case v.holder == "":
		return "asking for it"
	}
	return "held by " + v.holder
}

// A lock passes the elector's requests on to a LeaseLock, and keeps a view of the
// answers, which the elector does not share.
type lock struct {
	resourcelock.Interface
	spec    Spec
	view    watcher.Value[view]
	changed chan struct{} // has a value once the view has changed

	// These belong to the elector, and after it to the cleanup.
	seen    string    // the last record read
	expires time.Time // when that runs out, if it is another's
	wrote   bool      // a write may have landed, even if it gave an error
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, l.spec.requestTimeout())
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)

	v := l.view.Get()
	v.readErr = unlessNotFound(err)
	if err == nil {
		// Raw has only whole seconds, so a standby could miss the last renewal.
		raw = record.RenewTime.AppendFormat(raw, time.RFC3339Nano)
		if string(raw) != l.seen {
			l.seen, l.expires = string(raw), time.Time{}
			if record.HolderIdentity != "" && record.HolderIdentity != l.Identity() {
				l.expires = time.Now().Add(time.Duration(record.LeaseDurationSeconds) * time.Second)
			}
			v.holder, v.writeErr = record.HolderIdentity, nil
		}
	}
	l.publish(v)
	return record, raw, err
}

func (l *lock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if time.Now().Before(l.expires) {
		return errors.New("the lease was deleted, but its holder may not have noticed")
	}
	return l.write(ctx, l.Interface.Create, record)
}

func (l *lock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, l.Interface.Update, record)
}

type writeFunc func(context.Context, resourcelock.LeaderElectionRecord) error

func (l *lock) write(ctx context.Context, send writeFunc, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(ctx, l.spec.requestTimeout())
	defer cancel()
	l.wrote = true
	sent := time.Now() // a standby may start its clock long before the answer comes
	err := send(ctx, record)

	v := l.view.Get()
	v.writeErr = err
	if err == nil {
		v = view{holder: l.Identity(), leadUntil: sent.Add(l.spec.renewDeadline())}
	}
	l.publish(v)
	return err
}

func (l *lock) publish(v view) {
	l.view.Set(v)
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
