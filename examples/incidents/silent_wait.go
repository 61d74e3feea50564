package main

import (
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/retry"
)

// Bootstrap waited twenty minutes for a pod. It knew why from the first probe, and
// said so only in the final timeout.
//
// Neither variant can make the pod start. But a condition given to retry.Until has
// to say why it is false, and that goes to the log and the worker's status at once.
type silentWait struct {
	timeout time.Duration // stands for the twenty minutes
}

const (
	unboundReason = "volume claim storage-controller-0 has no provisioner"
	probeEvery    = 50 * time.Millisecond
)

func probePod(context.Context) (ready bool, why string, err error) { return false, unboundReason, nil }

func (s silentWait) written(ctx context.Context) (result, error) {
	log, logs := newLog()
	wait := func() error {
		deadline := time.Now().Add(s.timeout)
		for {
			ready, why, err := probePod(ctx)
			if ready || err != nil {
				return err
			}
			if time.Now().After(deadline) {
				return fmt.Errorf("timed out waiting for pod controller-0: %s", why)
			}
			time.Sleep(probeEvery)
		}
	}
	log.Error("bootstrap failed", "error", wait())
	return readWait(logs)
}

func (s silentWait) sexton(ctx context.Context) (result, error) {
	log, logs := newLog()
	err := retry.Until(catacomb.WithLogger(ctx, log), "pod controller-0", retry.Wait{
		Timeout: s.timeout,
		Backoff: retry.Backoff{Max: probeEvery},
	}, probePod)
	log.Error("bootstrap failed", "error", err)
	return readWait(logs)
}

// readWait looks in the log as an operator would.
func readWait(logs *logRecorder) (result, error) {
	reasons, failures := logs.find(unboundReason), logs.find("bootstrap failed")
	if len(reasons) == 0 {
		return nil, fmt.Errorf("the reason was never logged: %s", failures[0].text)
	}
	return waitResult{named: reasons[0], gaveUp: failures[0]}, nil
}

type waitResult struct{ named, gaveUp logLine }

func (r waitResult) reproduced() bool { return r.named == r.gaveUp }

func (r waitResult) String() string {
	return fmt.Sprintf("reason named after %v of a wait of %v", roundDuration(r.named.after), roundDuration(r.gaveUp.after)) + quote(r.named.text)
}
