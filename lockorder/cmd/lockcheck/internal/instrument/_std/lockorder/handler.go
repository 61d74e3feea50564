package lockorder

import "sync"

// What lockorder would only log becomes a report of lockcheck's. A program that
// sets a handler of its own deals with those violations itself.
func init() {
	SetHandler(func(v Violation) { sync.LockcheckLibraryReport(v.Kind.String(), v.Locks, v.Error()) })
}
