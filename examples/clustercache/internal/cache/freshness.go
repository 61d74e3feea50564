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

// A link is what the probe knows of a server.
type link struct {
	heard time.Time // when the last probe that succeeded was sent
	fault string
}

func (l link) faultAt(now time.Time) string {
	if l.fault == "" && now.Sub(l.heard) > maxSilence {
		return fmt.Sprintf("nothing heard from the server for over %v", maxSilence)
	}
	return l.fault
}

// A feedState is what a reflector knows of its resource.
type feedState struct {
	fault string
	asOf  time.Time // while there is a fault

	// reopening is when a watch was asked for, until it is open. The server ends
	// each watch after some minutes, and a short gap before the next is no fault.
	reopening time.Time
}

// lastFresh is the latest time at which the data is known to have been current.
func (f feedState) lastFresh(l link) time.Time {
	switch {
	case f.fault != "":
		return f.asOf
	case !f.reopening.IsZero() && f.reopening.Before(l.heard):
		return f.reopening
	}
	return l.heard
}

// broken returns the state after a fault.
func (f feedState) broken(l link, fault string) feedState {
	return feedState{fault: fault, asOf: f.lastFresh(l)}
}

func freshness(l link, f feedState, now time.Time) Freshness {
	reason := cmp.Or(l.faultAt(now), f.fault)
	if reason == "" && !f.reopening.IsZero() && now.Sub(f.reopening) > probeTimeout {
		reason = "the server has not reopened its watch"
	}
	return Freshness{Fresh: reason == "", Reason: reason, AsOf: f.lastFresh(l)}
}

func overall(l link, resources []ResourceStatus, now time.Time) Freshness {
	asOf := l.heard
	var faults []string
	for _, r := range resources {
		if !r.Fresh {
			faults = append(faults, r.Name+": "+r.Reason)
		}
		if r.AsOf.Before(asOf) {
			asOf = r.AsOf
		}
	}
	reason := cmp.Or(l.faultAt(now), strings.Join(faults, "; "))
	return Freshness{Fresh: reason == "", Reason: reason, AsOf: asOf}
}

// reasonFor puts a probe's failure in words that stay the same while it lasts.
func reasonFor(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Sprintf("the server did not answer within %v", probeTimeout)
	}
	if gaveUp, ok := errors.AsType[*retry.Error](err); ok {
		return gaveUp.Reason
	}
	return err.Error()
}
