// Package retry retries operations and waits for conditions, and reports why each is
// not yet done.
//
// [Do] and [Value] repeat an operation until it works:
//
//	err := retry.Do(ctx, "attach volume", retry.Policy{Attempts: 5}, attach)
//
// [Until] waits for a condition, which has to say why it is not yet true:
//
//	err := retry.Until(ctx, "pod web-0", retry.Wait{Timeout: 20 * time.Minute},
//		func(ctx context.Context) (bool, string, error) {
//			pod, err := getPod(ctx, "web-0")
//			if err != nil {
//				return false, "", err
//			}
//			return pod.Ready, pod.Message, nil
//		})
//
// [Every] runs a job on a schedule. A [Queue] is a work queue for a reconciler, which
// retries each of its keys alone.
//
// # Progress reporting
//
// From the first failure, the reason is the status of the calling worker or task
// in its catacomb's report. It is logged through catacomb.Logger when it is new,
// at a bounded rate, and again while it lasts, at intervals that grow from thirty
// seconds to five minutes, even if an attempt hangs. A loop that gives up returns
// an [Error] with the last failure or reason, not only "deadline exceeded".
//
// Any attempt, even the first, shows in the report once it has run for ten seconds.
// Each error that will be retried is a catacomb.EventRetrying.
//
// A timeout ends an attempt's context, and cannot end an attempt that ignores it.
//
// A Do that succeeds at once logs nothing, and without a timeout allocates nothing.
//
// # Marks
//
// An error can carry a mark for the loop above it: [Permanent] or [After], or one of
// package dependency's. Only the nearest loop that knows a mark acts on it, so one
// bad call cannot stop every enclosing loop. Every loop ends on dependency.Fatal, and
// passes it on. A panic carries no mark.
package retry
