//go:build lockorder_portable

package peek

const hasReadID = false

func readID() int64 { return parseID() }
