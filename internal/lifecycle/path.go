package lifecycle

import (
	"context"
	"fmt"
	"hash/crc32"
	"hash/maphash"
	"runtime/pprof"
	"strings"
	"sync/atomic"
)

// Label is the pprof label, and the log attribute, that holds a worker's path.
const Label = "worker"

// A path of more than maxPath bytes keeps its start and its end.
const (
	maxPath  = 1024
	pathHead = 256
	pathTail = 512
)

// JoinPath returns the path of name under parent, which is empty for a root. Past
// 1,024 bytes, a checksum takes the place of the middle, so paths still differ.
func JoinPath(parent, name string) string {
	path := name
	if parent != "" {
		path = parent + "/" + name
	}
	if len(path) <= maxPath {
		return path
	}
	short := fmt.Sprintf("%s…%08x…%s", path[:pathHead], crc32.ChecksumIEEE([]byte(path)), path[len(path)-pathTail:])
	return strings.ToValidUTF8(short, "")
}

var (
	labelCache [256]atomic.Value // of context.Context
	hashSeed   = maphash.MakeSeed()
)

// cachedLabels returns a context that has only the label for path. Making one takes
// three allocations, and paths recur, as tasks repeat and workers restart.
func cachedLabels(path string) context.Context {
	cached := &labelCache[maphash.String(hashSeed, path)%uint64(len(labelCache))]
	if ctx, ok := cached.Load().(context.Context); ok {
		if has, _ := pprof.Label(ctx, Label); has == path {
			return ctx
		}
	}
	ctx := pprof.WithLabels(context.Background(), pprof.Labels(Label, path))
	cached.Store(ctx)
	return ctx
}
