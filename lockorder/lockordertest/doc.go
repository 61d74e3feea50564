// Package lockordertest turns lock violations into test results.
//
//	func TestCache(t *testing.T) {
//		lockordertest.Check(t)
//		// Any violation from here on fails the test.
//	}
//
// [Check] and [Record] both start from nothing learned or reported, apart from
// the orders declared by [lockorder.Before], so a test gives the same result
// each time it runs. Until the test ends they replace the handler, and
// [lockorder.Violations] returns only what was reported since. Then the earlier
// handler and violations come back, and the test's are gone.
//
// The checker is global to the process, so do not call either from tests that
// run in parallel with others. One call in their parent covers parallel subtests,
// and it is the parent that fails.
//
// With the build tag lockorder_off, Check passes and Record collects nothing.
package lockordertest
