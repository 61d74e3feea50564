package inspect

import (
	"bytes"
	"fmt"
	"strings"
)

// dotEscaper covers Graphviz's own escapes, such as \N, and its entities.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`, `<`, `&lt;`, `>`, `&gt;`)

var dotColours = map[string]string{
	"ok":       "#dcf5e3",
	"notice":   "#dcebfc",
	"warning":  "#fdeec3",
	"critical": "#fcd9d7",
	"idle":     "#eceef1",
}

// writeDot draws an arrow from each input to what needs it, and a dotted line
// from each owner to what it owns.
func writeDot(b *bytes.Buffer, v *view) error {
	b.WriteString("digraph workers {\n\trankdir=LR;\n\tnode [shape=box, style=\"rounded,filled\", fontname=\"sans-serif\"];\n")
	text := func(s string) string { return dotEscaper.Replace(truncate(s, maxLine)) }
	absent := make(map[pathKey]int)
	for _, n := range v.under(v.focus) {
		fmt.Fprintf(b, "\tn%d [label=\"%s\\n%s\", fillcolor=%q", n.id, text(n.Name), text(n.State), dotColours[n.cssClass()])
		if n.Error != "" {
			fmt.Fprintf(b, ", tooltip=\"%s\"", text(n.Error))
		}
		b.WriteString("];\n")
		if n == v.focus {
			continue
		}
		fmt.Fprintf(b, "\tn%d -> n%d [style=dotted, arrowhead=none, color=gray];\n", n.owner.id, n.id)
		for _, input := range n.needs {
			fmt.Fprintf(b, "\tn%d -> n%d;\n", input.id, n.id)
		}
		for _, name := range n.absent(n.Inputs) {
			key := pathKey{n.owner.entry, name}
			if absent[key] == 0 {
				absent[key] = len(absent) + 1
				fmt.Fprintf(b, "\tm%d [label=\"%s\\n%s\", style=\"rounded,dashed\"];\n", absent[key], text(name), notInstalled)
			}
			fmt.Fprintf(b, "\tm%d -> n%d;\n", absent[key], n.id)
		}
	}
	b.WriteString("}\n")
	return nil
}
