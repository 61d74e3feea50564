// Package soak tests all of the module's packages together, in one program that
// suffers random failures, panics and restarts.
//
// The default run is short. A long one, with its figures:
//
//	go test ./internal/soak -run Soak -v -timeout 0 -restarts 1000000
//
// Add -race to look for races, -realtime to leave the simulated clock, and -seed
// to choose the luck. A seed fixes each run's luck but not the scheduler's, so it
// makes a failure likelier to return, and not certain to.
package soak
