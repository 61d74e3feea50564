package kubelease

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
)

const defaultDuration = 15 * time.Second

// A Config says where a lease is, and who asks for it. Only Duration is optional.
type Config struct {
	// Client is usually a clientset's CoordinationV1. If it has a rate limit, keep other
	// requests off it, or a renewal will queue behind them.
	Client coordinationv1.LeasesGetter

	// Namespace and Name are the Lease's, which is created if it is missing.
	Namespace, Name string

	// Identity is this replica's name in the Lease, such as its pod's name with a random
	// suffix. Two that run at once with the same Identity would both lead.
	Identity string

	// Duration is how long a standby waits for a leader that has stopped renewing, in
	// whole seconds. That leader gives up after two thirds of it, and its work has the
	// rest in which to stop. Zero means 15 s.
	Duration time.Duration
}

func (cfg Config) check() error {
	switch {
	case cfg.Client == nil:
		return errors.New("kubelease: Config.Client is nil")
	case validation.IsDNS1123Label(cfg.Namespace) != nil:
		return fmt.Errorf("kubelease: Config.Namespace %q is not a namespace's name", cfg.Namespace)
	case validation.IsDNS1123Subdomain(cfg.Name) != nil:
		return fmt.Errorf("kubelease: Config.Name %q must be lower-case letters, digits, hyphens and dots, as in a host's name", cfg.Name)
	case cfg.Identity == "":
		return errors.New("kubelease: Config.Identity is empty: give each replica its own, such as its pod's name")
	case cfg.Duration < 0 || cfg.Duration%time.Second != 0:
		// A Lease has no finer unit, so a standby would wait less than the leader expects.
		return fmt.Errorf("kubelease: Config.Duration %v is not a positive number of whole seconds", cfg.Duration)
	}
	return nil
}

func (cfg Config) renewDeadline() time.Duration  { return cfg.Duration * 2 / 3 }
func (cfg Config) requestTimeout() time.Duration { return cfg.Duration / 3 }
func (cfg Config) retryPeriod() time.Duration    { return cfg.Duration / 8 }
