package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sexton/sexton/internal/lifecycle"
)

// The dimensions of a diagram, in pixels. Its labels are in a monospace font.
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

// A diagram is a dependency graph, laid out from left to right.
type diagram struct {
	Owner         link
	Note          string
	Width, Height int
	MinWidth      int // it shrinks this far before it scrolls
	Boxes         []box
	Arrows        []arrow
}

type box struct {
	X, Y, Width        int
	Name, State, Class string
	Title, Href        string
	Stacked, Focus     bool
}

type arrow struct {
	Path    string
	Blocked bool
}

// A cell is a position in a column: a box, or a lane that carries a long edge past the
// boxes.
type cell struct {
	vertex      *vertex // nil for a lane
	column      int
	y           int // of its middle
	left, right []*cell
}

func (c *cell) height() int {
	if c.vertex == nil {
		return laneHeight
	}
	return boxHeight
}

func (v *view) draw(owner *node) diagram {
	graph := graphOf(owner)
	total := countWorkers(graph)
	if len(graph) > maxBoxes {
		graph = trimGraph(collapse(graph, v.focus), v.focus)
	}
	d := diagram{Owner: pathLink(owner)}
	if shown := countWorkers(graph); shown < total {
		d.Note = fmt.Sprintf("%s of %s; choose one to see its neighbours", formatInt(shown), formatInt(total))
	}

	columns, routes := makeCells(graph)
	d.Height = arrange(columns)
	lefts, widths := make([]int, len(columns)), make([]int, len(columns))
	x := margin
	for i, column := range columns {
		start := len(d.Boxes)
		for _, c := range column {
			if c.vertex != nil {
				b := v.drawBox(owner, c.vertex)
				b.X, b.Y = x, c.y-boxHeight/2
				widths[i] = max(widths[i], b.Width)
				d.Boxes = append(d.Boxes, b)
			}
		}
		for j := start; j < len(d.Boxes); j++ {
			d.Boxes[j].Width = widths[i]
		}
		lefts[i] = x
		x += widths[i] + columnGap
	}
	d.Width = x - columnGap + margin
	d.MinWidth = d.Width * 3 / 4

	for _, route := range routes {
		from, to := route[0], route[len(route)-1]
		var curve strings.Builder
		fmt.Fprintf(&curve, "M%d %d", lefts[from.column]+widths[from.column], from.y)
		for i, c := range route[1:] {
			x, y := lefts[c.column], route[i].y
			if c == to {
				fmt.Fprintf(&curve, "C%d %d %d %d %d %dh5", x-columnGap/2, y, x-columnGap/2-4, c.y, x-6, c.y)
			} else {
				fmt.Fprintf(&curve, "C%d %d %d %d %d %dh%d", x-columnGap/2, y, x-columnGap/2, c.y, x, c.y, widths[c.column])
			}
		}
		d.Arrows = append(d.Arrows, arrow{curve.String(), isBlocked(from.vertex, to.vertex)})
	}
	return d
}

func countWorkers(graph []*vertex) (n int) {
	for _, v := range graph {
		n += len(v.nodes)
	}
	return n
}

func isBlocked(from, to *vertex) bool {
	if len(from.nodes) == 0 {
		return from.wanted && to.nodes[0].State == lifecycle.StateWaiting
	}
	return from.nodes[0].State != lifecycle.StateRunning && to.nodes[0].State == lifecycle.StateWaiting
}

func (v *view) drawBox(owner *node, x *vertex) box {
	b := box{Name: truncateMiddle(x.name, maxLabel), State: notInstalled, Class: "absent", Title: truncate(x.name, maxLine)}
	if x.wanted {
		b.Class = "absent critical"
	}
	if len(x.nodes) > 0 {
		n := x.nodes[0]
		b.State, b.Class, b.Href, b.Focus = truncate(n.State, maxLabel), n.cssClass(), href(n), n == v.focus
		if why := cmp.Or(n.reason(), n.Status); why != "" {
			b.Title += ": " + truncate(why, maxLine)
		}
		switch {
		case len(x.nodes) > 1:
			b.Stacked, b.Title = true, names(x.nodes, maxHeld)
			b.Name, b.State = truncateMiddle(x.name, maxLabel-2)+" …", formatInt(len(x.nodes))+" "+b.State
			centre := ""
			if v.focus.owner == owner {
				centre = digest(v.focus.Name)
			}
			b.Href = href(owner, "box", digest(n.Name), "centre", centre)
		case n.kind == restarting || n.kind == deadlocked:
			b.State = n.kind.String()
		case n.worst > n.kind.severity():
			b.Class, b.State = n.worst.String(), b.State+", "+plural(n.problemsBelow, "problem")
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

// makeCells returns the cells of each column, and the cells that each edge passes
// through. The long edges from one vertex share their lanes.
func makeCells(graph []*vertex) (columns, routes [][]*cell) {
	columns = make([][]*cell, graph[len(graph)-1].column+1)
	cellsOf := make(map[*vertex][]*cell) // its box, then its lanes
	join := func(left, right *cell) { left.right, right.left = append(left.right, right), append(right.left, left) }
	for _, v := range graph {
		c := &cell{vertex: v, column: v.column}
		columns[v.column], cellsOf[v] = append(columns[v.column], c), []*cell{c}
	}
	for _, from := range graph {
		for _, to := range from.out {
			length := to.column - from.column
			for i := len(cellsOf[from]); i < length; i++ {
				lane := &cell{column: from.column + i}
				join(cellsOf[from][i-1], lane)
				columns[lane.column], cellsOf[from] = append(columns[lane.column], lane), append(cellsOf[from], lane)
			}
			route := slices.Clone(cellsOf[from][:max(length, 1)])
			if length > 0 {
				join(route[length-1], cellsOf[to][0])
			}
			routes = append(routes, append(route, cellsOf[to][0]))
		}
	}
	return columns, routes
}

// arrange reduces edge crossings by the barycenter method: it sweeps left and right,
// moving each cell towards its neighbours. It returns the total height.
func arrange(columns [][]*cell) int {
	height := 0
	for _, column := range columns {
		height = max(height, extent(column))
	}
	for _, column := range columns {
		align(column, height, func(*cell) []*cell { return nil })
	}
	for range 4 {
		for _, column := range slices.Backward(columns) {
			align(column, height, func(c *cell) []*cell { return c.right })
		}
		for _, column := range columns {
			align(column, height, func(c *cell) []*cell { return c.left })
		}
	}
	return height + 2*margin
}

func extent(column []*cell) int {
	total := -rowGap
	for _, c := range column {
		total += c.height() + rowGap
	}
	return total
}

// align puts each cell of a column as near to the mean of its neighbours as the other
// cells and the height allow.
func align(column []*cell, height int, neighbours func(*cell) []*cell) {
	for _, c := range column {
		if near := neighbours(c); len(near) > 0 {
			sum := 0
			for _, n := range near {
				sum += n.y
			}
			c.y = sum / len(near)
		}
	}
	slices.SortStableFunc(column, func(a, b *cell) int { return cmp.Compare(a.y, b.y) })

	// Cells that would overlap move as one run, to the mean of their ideal positions.
	type run struct{ start, size, sum, extent int } // sum is of its cells' ideal tops
	top := func(r run) int { return min(max(r.sum/r.size, margin), margin+height-r.extent) }
	var runs []run
	for i, c := range column {
		r := run{i, 1, c.y - c.height()/2, c.height()}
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
		for _, c := range column[r.start : r.start+r.size] {
			c.y = y + c.height()/2
			y += c.height() + rowGap
		}
	}
}
