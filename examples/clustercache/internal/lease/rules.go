package lease

import (
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// A sighting is the last version of the lease that a standby saw. It is timed by
// the standby's own clock, so the replicas' clocks need not agree.
type sighting struct {
	version, holder string
	expires         time.Time
}

// update returns the sighting after record has been read. A lease that was deleted
// still has to run out, since its holder may not have noticed.
func (s sighting) update(record *coordinationv1.Lease, now time.Time) sighting {
	if record.ResourceVersion == "" || record.ResourceVersion == s.version {
		return s
	}
	duration := time.Duration(ptr.Deref(record.Spec.LeaseDurationSeconds, 0)) * time.Second
	return sighting{record.ResourceVersion, holderOf(record), now.Add(duration)}
}

func (s sighting) freeFor(identity string, now time.Time) bool {
	return s.holder == "" || s.holder == identity || now.After(s.expires)
}

func holderOf(record *coordinationv1.Lease) string {
	return ptr.Deref(record.Spec.HolderIdentity, "")
}

// claimed returns record as it is once identity has taken or renewed it.
func claimed(record *coordinationv1.Lease, identity string, duration time.Duration, now time.Time) *coordinationv1.Lease {
	next := record.DeepCopy()
	spec := &next.Spec
	if holderOf(record) != identity {
		spec.HolderIdentity = &identity
		spec.AcquireTime = &metav1.MicroTime{Time: now}
		if record.ResourceVersion != "" {
			spec.LeaseTransitions = new(ptr.Deref(spec.LeaseTransitions, 0) + 1)
		}
	}
	spec.RenewTime = &metav1.MicroTime{Time: now}
	spec.LeaseDurationSeconds = new(int32(duration / time.Second))
	return next
}
