//go:build race

package ledger_test

// The race detector makes the large tests several times slower, and needs no such
// numbers. The flags -seeds and -owners restore them.
const defaultSeeds, defaultOwners = 10, 200
