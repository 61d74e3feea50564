// Package soak tests all of the module's packages together, in one program with
// randomly injected failures, panics and restarts.
//
// The default run is short. To run a long one and print its measurements:
//
//	go test ./internal/soak -run Soak -v -timeout 0 -restarts 1000000
//
// Add -race to look for races, -realtime to use the real clock, and -seed to set the
// random seed. A seed fixes the injected faults but not the scheduler, so it makes a
// failure likelier to recur without guaranteeing it.
package soak
