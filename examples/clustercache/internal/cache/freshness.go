package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/retry"
)

// Freshness says whether data can be trusted. It is fresh while it has been listed,
// its watch is open, and its server answers.
type Freshness struct {
	Fresh  bool      `json:"fresh"`
	Reason string    `json:"reason,omitempty"` // why not
	AsOf   time.Time `json:"asOf,omitzero"`    // when it was last known to be fresh; zero if never
}

// A ClusterStatus describes a cluster, which is fresh if all of its resources are.
type ClusterStatus struct {
	Name string `json:"name"`
	Freshness
	Since     time.Time        `json:"since"` // when it was added or last invalidated
	State     dependency.State `json:"state"`
	Restarts  int              `json:"restarts"`
	Resources []ResourceStatus `json:"resources"`
}

// A ResourceStatus describes one resource of a cluster.
type ResourceStatus struct {
	Name string `json:"name"`
	Freshness
	Objects  int `json:"objects"`
	Restarts int `json:"restarts"`
}

// A probeState is what the probe knows of a server.
type probeState struct {
	lastSuccess time.Time // when the last probe that succeeded was sent
	staleReason string
}

func (p probeState) staleReasonAt(now time.Time) string {
	if p.staleReason == "" && now.Sub(p.lastSuccess) > maxSilence {
		return fmt.Sprintf("nothing heard from the server for over %v", maxSilence)
	}
	return p.staleReason
}

// A watchState is what a reflector knows of its resource.
type watchState struct {
	staleReason string
	asOf        time.Time // when it was last fresh, if staleReason is set

	// reopening is when a watch was requested, until it is open. The server ends each watch
	// after some minutes, and a short gap before the next does not make the data stale.
	reopening time.Time
}

// lastFresh is the latest time at which the data is known to have been current.
func (w watchState) lastFresh(p probeState) time.Time {
	switch {
	case w.staleReason != "":
		return w.asOf
	case !w.reopening.IsZero() && w.reopening.Before(p.lastSuccess):
		return w.reopening
	}
	return p.lastSuccess
}

// stale returns the state after a failure.
func (w watchState) stale(p probeState, staleReason string) watchState {
	return watchState{staleReason: staleReason, asOf: w.lastFresh(p)}
}

func freshness(p probeState, w watchState, now time.Time) Freshness {
	reason := cmp.Or(p.staleReasonAt(now), w.staleReason)
	if reason == "" && !w.reopening.IsZero() && now.Sub(w.reopening) > probeTimeout {
		reason = "the server has not reopened its watch"
	}
	return Freshness{Fresh: reason == "", Reason: reason, AsOf: w.lastFresh(p)}
}

func clusterFreshness(p probeState, resources []ResourceStatus, now time.Time) Freshness {
	asOf := p.lastSuccess
	var reasons []string
	for _, r := range resources {
		if !r.Fresh {
			reasons = append(reasons, r.Name+": "+r.Reason)
		}
		if r.AsOf.Before(asOf) {
			asOf = r.AsOf
		}
	}
	reason := cmp.Or(p.staleReasonAt(now), strings.Join(reasons, "; "))
	return Freshness{Fresh: reason == "", Reason: reason, AsOf: asOf}
}

// reasonFor describes a probe's failure in text that does not change between attempts.
func reasonFor(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the server did not answer within %v", probeTimeout)
	}
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		return gaveUp.Reason
	}
	return err.Error()
}
