// Package lostworker defines an analyzer that reports workers which are made
// and then lost, so that nobody can stop them or learn of their failure.
//
// A worker is any value with the methods Kill() and Wait() error, whether or
// not it is built on Sexton. To hand one on is to add it to a catacomb, list it
// in a plan's Init, return it, stop it, or give it to code that may do so.
// Reading from it is not enough, nor is keeping it in a field or a config where
// it is only read:
//
//	w, err := api.WatchMachines() // reported: lost if loadConfig fails
//	if err != nil {
//		return err
//	}
//	if err := loadConfig(); err != nil {
//		return err
//	}
//	return c.Add(w)
//
// The report is at the line that made the worker, and names the line that
// loses it. If one statement or one entry of Init mends it, that is a suggested
// fix. Where the analyzer cannot tell who owns a worker it says nothing, so a
// clean run does not prove that there is no leak.
//
// The comment //lostworker:ignore, which a reason may follow, silences the line
// that it ends, or the next line if it stands alone.
//
// The command in cmd/lostworker runs the analyzer by itself or under go vet.
package lostworker
