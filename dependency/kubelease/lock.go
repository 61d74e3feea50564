package kubelease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/sexton/sexton/retry"
	"github.com/sexton/sexton/watcher"
)

var errNoAnswer = errors.New("a request has not returned")

// A leaseState is what a replica knows of the lease. It is timed by that replica's
// own clock, so the replicas' clocks need not agree.
type leaseState struct {
	holder    string
	leadUntil time.Time // the deadline set by this replica's last good write

	readErr, writeErr error
}

func (s leaseState) leads(identity string, now time.Time) bool {
	return s.holder == identity && now.Before(s.leadUntil)
}

func (s leaseState) err() error { return cmp.Or(s.readErr, s.writeErr) }

func (s leaseState) String() string {
	switch {
	case s.err() != nil:
		return s.err().Error()
	case s.holder == "":
		return "asking for it"
	}
	return "held by " + s.holder
}

// A lock forwards the elector's requests to a LeaseLock, and records their results,
// which the elector does not expose.
type lock struct {
	resourcelock.Interface
	cfg     Config
	state   watcher.Value[leaseState]
	changed chan struct{} // has a value once the state has changed

	// Only the elector uses these, and then the cleanup once the elector has stopped.
	seen    string    // the last record read
	expires time.Time // when that record expires, if another replica is its holder
	wrote   bool      // a write may have landed, even if it gave an error
}

func newLock(cfg Config) *lock {
	return &lock{cfg: cfg, changed: make(chan struct{}, 1), Interface: &resourcelock.LeaseLock{
		Client:     cfg.Client,
		LeaseMeta:  metav1.ObjectMeta{Namespace: cfg.Namespace, Name: cfg.Name},
		LockConfig: resourcelock.ResourceLockConfig{Identity: cfg.Identity},
	}}
}

func (l *lock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, l.cfg.requestTimeout())
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)

	s := l.state.Get()
	s.readErr = unlessNotFound(err)
	if err == nil {
		// Raw has only whole seconds, so a standby could miss the last renewal.
		raw = record.RenewTime.AppendFormat(raw, time.RFC3339Nano)
		if string(raw) != l.seen {
			l.seen, l.expires = string(raw), time.Time{}
			if record.HolderIdentity != "" && record.HolderIdentity != l.Identity() {
				l.expires = time.Now().Add(time.Duration(record.LeaseDurationSeconds) * time.Second)
			}
			s.holder, s.writeErr = record.HolderIdentity, nil
		}
	}
	l.publish(s)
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
	ctx, cancel := context.WithTimeout(ctx, l.cfg.requestTimeout())
	defer cancel()
	l.wrote = true
	sent := time.Now() // a standby may start its clock long before the answer comes
	err := send(ctx, record)

	s := l.state.Get()
	s.writeErr = err
	if err == nil {
		s = leaseState{holder: l.Identity(), leadUntil: sent.Add(l.cfg.renewDeadline())}
	}
	l.publish(s)
	return err
}

func (l *lock) publish(s leaseState) {
	l.state.Set(s)
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// lost returns why s is not that of a leader, or else nil.
func (l *lock) lost(s leaseState) error {
	switch {
	case s.holder != l.Identity():
		return fmt.Errorf("%w: its holder is now %q", ErrLost, s.holder)
	case !s.leads(l.Identity(), time.Now()):
		return fmt.Errorf("%w: not renewed for %v: %w", ErrLost, l.cfg.renewDeadline(), cmp.Or(s.err(), errNoAnswer))
	}
	return nil
}

// release lets a standby take over at once.
func (l *lock) release(ctx context.Context) error {
	if !l.wrote {
		return nil
	}
	// A renewal that was cancelled may still land, and conflict with the first try.
	policy := retry.Policy{Attempts: 3, Timeout: min(l.cfg.requestTimeout(), 5*time.Second)}
	return retry.Do(ctx, "release", policy, func(ctx context.Context) error {
		record, _, err := l.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return unlessNotFound(err)
		}
		record.HolderIdentity = ""
		return l.Interface.Update(ctx, *record)
	})
}

func unlessNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
