//go:build !race

package ledger_test

const defaultSeeds, defaultOwners = 300, 4000
