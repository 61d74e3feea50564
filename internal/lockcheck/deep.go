package lockcheck

import (
	"sync/atomic"

	"github.com/sexton/sexton/internal/lockcheck/graph"
)

// An order from every held lock to each new one would take quadratic time and
// memory. So a goroutine that holds very many records an order only from the last
// that it took. Those orders are a chain, through which the graph finds the rest.

// maxDirectHolds is how many holds a request is checked against one by one.
const maxDirectHolds = 64

var lastChain atomic.Uint32

// deepHolds indexes the holds of a goroutine that uses more than maxDirectHolds.
// Nobody else reads it.
type deepHolds struct {
	stack     []deepHold // the used holds; a free one is reused only from the top
	byNode    map[*node]*hold
	compactAt int

	chain     uint32
	lastAsked *node
	gates     *graph.Gates // those of the first maxDirectHolds that are held
}

type deepHold struct {
	*hold
	key     *node // in byNode
	chained bool  // the chain leads to it from every hold below
}

// isDeep drops g's free holds, in amortised constant time, and reports whether it
// still uses more than maxDirectHolds.
//
//go:norace
func (g *goroutine) isDeep() bool {
	if g.used <= maxDirectHolds {
		return false
	}
	if g.deep == nil {
		raceDisable()
		g.deep = &deepHolds{byNode: map[*node]*hold{}, chain: lastChain.Add(1)}
		raceEnable()
		for h, i := g.holds, g.used; i > 0; h, i = h.next, i-1 {
			g.deep.push(h, h.node)
		}
	}
	d := g.deep
	for ; g.used > 0 && d.stack[g.used-1].node == nil; g.used-- {
		d.forget(d.stack[g.used-1])
	}
	d.stack = d.stack[:g.used]
	gates := 0
	for _, h := range d.stack[:min(g.used, maxDirectHolds)] {
		if h.gate() != nil {
			gates++
		}
	}
	if g.used > 0 && (gates == 0 || len(d.stack) >= d.compactAt) {
		g.compact()
		d.gates = g.gates()
	} else if d.gates == nil || gates != len(d.gates.List) {
		d.gates = g.gates()
	}
	if g.used <= maxDirectHolds {
		g.deep = nil
	}
	return g.deep != nil
}

//go:norace
func (d *deepHolds) push(h *hold, n *node) {
	d.stack = append(d.stack, deepHold{h, n, n == d.lastAsked})
	d.byNode[n] = h
}

func (d *deepHolds) forget(h deepHold) {
	if d.byNode[h.key] == h.hold {
		delete(d.byNode, h.key)
	}
}

// compact moves g's free holds behind the others, but leaves g.pair in front.
//
//go:norace
func (g *goroutine) compact() {
	d := g.deep
	kept, rest := d.stack[:0], d.stack[len(d.stack)-1].next
	for i, h := range d.stack {
		if i < len(g.pair) || h.live() {
			kept = append(kept, h)
			continue
		}
		h.discard()
		d.forget(h)
		h.next, rest = rest, h.hold
	}
	for i := len(kept) - 1; i >= 0; i-- {
		kept[i].next, rest = rest, kept[i].hold
	}
	g.holds, g.used, d.stack, d.compactAt = rest, int32(len(kept)), kept, 2*len(kept)
}

// pushDeepHold is freeHold for a deep goroutine.
//
//go:norace
func (g *goroutine) pushDeepHold(n *node) *hold {
	top := g.deep.stack[g.used-1]
	if top.next == nil {
		top.next = &hold{owner: g}
	}
	g.deep.push(top.next, n)
	g.used++
	return top.next
}

// recordChain records the orders that lead from all of g's holds to n.
//
//go:norace
func (g *goroutine) recordChain(n *node, mode graph.Mode) {
	d := g.deep
	var from []*hold
	for i := len(d.stack) - 1; i >= 0; i-- {
		if h := d.stack[i]; h.live() {
			if from = append(from, h.hold); h.chained {
				break
			}
		}
	}
	g.recordOrders(from, n, mode, graph.Witness{AskedAt: callers(), Under: d.gates, Chain: d.chain})
	d.lastAsked = n
}
