package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The measures of a picture, in pixels. Its labels are in a monospace font.
const (
	charWidth  = 7.3
	boxPadding = 10
	boxHeight  = 38
	laneHeight = 2
	rowGap     = 10
	columnGap  = 44
	margin     = 4
	maxLabel   = 24 // characters
)

// A picture is an engine's dependency graph, laid out from left to right.
type picture struct {
	Engine        link
	Note          string
	Width, Height int
	MinWidth      int // it shrinks this far before it scrolls
	Boxes         []box
	Arrows        []arrow
}

type box struct {
	X, Y, Width       int
	Name, State, Tone string
	Title, Href       string
	Crowd, Focus      bool
}

type arrow struct {
	Path    string
	Blocked bool
}

// A slot is a position in a column: a box, or a lane that takes a vertex's
// edges past the boxes.
type slot struct {
	vertex      *vertex // nil for a lane
	column      int
	y           int // of its middle
	left, right []*slot
}

func (s *slot) height() int {
	if s.vertex == nil {
		return laneHeight
	}
	return boxHeight
}

func (v *view) draw(engine *node) picture {
	graph := graphOf(engine)
	total := manifolds(graph)
	if len(graph) > maxBoxes {
		graph = cut(fold(graph, v.focus), v.focus)
	}
	p := picture{Engine: pathLink(engine)}
	if shown := manifolds(graph); shown < total {
		p.Note = fmt.Sprintf("%s of %s; choose one to see its neighbours", number(shown), number(total))
	}

	columns, routes := makeSlots(graph)
	p.Height = arrange(columns)
	lefts, widths := make([]int, len(columns)), make([]int, len(columns))
	x := margin
	for i, column := range columns {
		start := len(p.Boxes)
		for _, s := range column {
			if s.vertex != nil {
				b := v.box(engine, s.vertex)
				b.X, b.Y = x, s.y-boxHeight/2
				widths[i] = max(widths[i], b.Width)
				p.Boxes = append(p.Boxes, b)
			}
		}
		for j := start; j < len(p.Boxes); j++ {
			p.Boxes[j].Width = widths[i]
		}
		lefts[i] = x
		x += widths[i] + columnGap
	}
	p.Width = x - columnGap + margin
	p.MinWidth = p.Width * 3 / 4

	for _, route := range routes {
		from, to := route[0], route[len(route)-1]
		var d strings.Builder
		fmt.Fprintf(&d, "M%d %d", lefts[from.column]+widths[from.column], from.y)
		for i, s := range route[1:] {
			x, y := lefts[s.column], route[i].y
			if s == to {
				fmt.Fprintf(&d, "C%d %d %d %d %d %dh5", x-columnGap/2, y, x-columnGap/2-4, s.y, x-6, s.y)
			} else {
				fmt.Fprintf(&d, "C%d %d %d %d %d %dh%d", x-columnGap/2, y, x-columnGap/2, s.y, x, s.y, widths[s.column])
			}
		}
		p.Arrows = append(p.Arrows, arrow{d.String(), blocks(from.vertex, to.vertex)})
	}
	return p
}

func manifolds(graph []*vertex) (n int) {
	for _, v := range graph {
		n += len(v.nodes)
	}
	return n
}

func blocks(from, to *vertex) bool {
	if len(from.nodes) == 0 {
		return from.wanted && to.nodes[0].State == stateWaiting
	}
	return from.nodes[0].State != stateRunning && to.nodes[0].State == stateWaiting
}

func (v *view) box(engine *node, x *vertex) box {
	b := box{Name: squeeze(x.name, maxLabel), State: notInstalled, Tone: "absent", Title: clip(x.name, maxLine)}
	if x.wanted {
		b.Tone = "absent critical"
	}
	if len(x.nodes) > 0 {
		n := x.nodes[0]
		b.State, b.Tone, b.Href, b.Focus = clip(n.State, maxLabel), n.tone(), href(n), n == v.focus
		if why := cmp.Or(n.complaint(), n.Status); why != "" {
			b.Title += ": " + clip(why, maxLine)
		}
		switch {
		case len(x.nodes) > 1:
			b.Crowd, b.Title = true, names(x.nodes, maxHeld)
			b.Name, b.State = squeeze(x.name, maxLabel-2)+" …", number(len(x.nodes))+" "+b.State
			b.Href = href(engine, "q", n.State)
		case n.worst > n.trouble.severity():
			b.Tone, b.State = n.worst.String(), b.State+", "+count(n.below, "problem")
		}
	}
	if x.partial {
		b.State += " ⋯"
	}
	b.Width = int(charWidth*float64(max(textWidth(b.Name), textWidth(b.State)))) + 2*boxPadding
	return b
}

// textWidth returns the width of s in characters, erring on the wide side.
func textWidth(s string) (n int) {
	const firstWide = 0x2e80 // the CJK blocks, and emoji beyond them
	for _, r := range s {
		if n++; r >= firstWide {
			n++
		}
	}
	return n
}

// makeSlots returns the slots of each column, and the slots that each edge
// passes through. The long edges from one vertex share their lanes.
func makeSlots(graph []*vertex) (columns, routes [][]*slot) {
	columns = make([][]*slot, graph[len(graph)-1].column+1)
	trails := make(map[*vertex][]*slot) // its box, then its lanes
	join := func(left, right *slot) { left.right, right.left = append(left.right, right), append(right.left, left) }
	for _, v := range graph {
		s := &slot{vertex: v, column: v.column}
		columns[v.column], trails[v] = append(columns[v.column], s), []*slot{s}
	}
	for _, from := range graph {
		for _, to := range from.out {
			length := to.column - from.column
			for i := len(trails[from]); i < length; i++ {
				lane := &slot{column: from.column + i}
				join(trails[from][i-1], lane)
				columns[lane.column], trails[from] = append(columns[lane.column], lane), append(trails[from], lane)
			}
			route := slices.Clone(trails[from][:max(length, 1)])
			if length > 0 {
				join(route[length-1], trails[to][0])
			}
			routes = append(routes, append(route, trails[to][0]))
		}
	}
	return columns, routes
}

// arrange sweeps to and fro, moving each slot towards its neighbours so that
// few edges cross. It returns the height of the whole.
func arrange(columns [][]*slot) int {
	height := 0
	for _, column := range columns {
		height = max(height, extent(column))
	}
	for _, column := range columns {
		align(column, height, func(*slot) []*slot { return nil })
	}
	for range 4 {
		for _, column := range slices.Backward(columns) {
			align(column, height, func(s *slot) []*slot { return s.right })
		}
		for _, column := range columns {
			align(column, height, func(s *slot) []*slot { return s.left })
		}
	}
	return height + 2*margin
}

func extent(column []*slot) int {
	total := -rowGap
	for _, s := range column {
		total += s.height() + rowGap
	}
	return total
}

// align puts each slot of a column as near to the middle of its neighbours as
// the others and the height allow.
func align(column []*slot, height int, neighbours func(*slot) []*slot) {
	for _, s := range column {
		if near := neighbours(s); len(near) > 0 {
			sum := 0
			for _, n := range near {
				sum += n.y
			}
			s.y = sum / len(near)
		}
	}
	slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(a.y, b.y) })

	// Slots that would overlap move as a run, to the mean of where each wants it.
	type run struct{ start, size, sum, extent int } // sum is of the tops that its slots want
	top := func(r run) int { return min(max(r.sum/r.size, margin), margin+height-r.extent) }
	var runs []run
	for i, s := range column {
		r := run{i, 1, s.y - s.height()/2, s.height()}
		for len(runs) > 0 {
			above := runs[len(runs)-1]
			offset := above.extent + rowGap
			if top(above)+offset <= top(r) {
				break
			}
			r = run{above.start, above.size + r.size, above.sum + r.sum - r.size*offset, offset + r.extent}
			runs = runs[:len(runs)-1]
		}
		runs = append(runs, r)
	}
	for _, r := range runs {
		y := top(r)
		for _, s := range column[r.start : r.start+r.size] {
			s.y = y + s.height()/2
			y += s.height() + rowGap
		}
	}
}
