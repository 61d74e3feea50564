// Package fleet reads fleet files in YAML or JSON, and reports each error with its
// line number.
package fleet

import (
	"bufio"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const maxMachines = 10_000

// A Fleet is what a fleet file asks for.
type Fleet []Group

// A Group is an entry of the file: Count machines with one command.
type Group struct {
	Name    string
	Count   int
	Command Command
}

// A Command is a program and its arguments.
type Command []string

// Machines returns each machine's command by its name. Even a lone machine is
// numbered, so a change of count renames none, and "web" cannot collide with "web-1".
func (f Fleet) Machines() map[string]Command {
	machines := make(map[string]Command)
	for _, g := range f {
		for i := range g.Count {
			machines[fmt.Sprintf("%s-%d", g.Name, i)] = g.Command
		}
	}
	return machines
}

// String returns what Print writes.
func (f Fleet) String() string {
	var b strings.Builder
	_ = f.Print(&b) // a Builder does not fail
	return b.String()
}

// Print writes the fleet as a fleet file, with nothing left to defaults. With its
// aliases expanded, that can be far larger than the file that it came from.
func (f Fleet) Print(to io.Writer) error {
	w := bufio.NewWriter(to) // which keeps its first error for Flush
	if len(f) == 0 {
		fmt.Fprintln(w, "machines: [] # 0 in all")
	} else {
		fmt.Fprintf(w, "machines: # %d in all\n", len(f.Machines()))
	}
	for _, g := range f {
		fmt.Fprintf(w, "  - name: %q\n    count: %d\n    command: [", g.Name, g.Count)
		separator := ""
		for _, arg := range g.Command {
			_, _ = w.Write(strconv.AppendQuote(append(w.AvailableBuffer(), separator...), arg))
			separator = ", "
		}
		fmt.Fprintln(w, "]")
	}
	return w.Flush()
}

// parse reads the content of a fleet file. Every error starts with its line.
func parse(data []byte) (Fleet, error) {
	root, err := parseYAML(data)
	if err != nil {
		return nil, err
	}
	if root == nil {
		return nil, errorAt(1, "the file is empty; to remove every machine, write machines: []")
	}
	top, err := mappings{}.fields(root, "machines")
	if err != nil {
		return nil, err
	}
	list := top["machines"]
	if list == nil {
		return nil, errorAt(root.Line, `the key "machines" is missing`)
	}
	if resolve(list).Kind != yaml.SequenceNode {
		return nil, errorAt(list.Line, "machines must be a list; to remove every machine, write machines: []")
	}

	var f Fleet
	total, entries, lines := 0, mappings{}, map[string]int{}
	commands := commands{byList: map[*yaml.Node]sizedCommand{}}
	for _, entry := range resolve(list).Content {
		fields, err := entries.fields(entry, "name", "count", "command")
		if err != nil {
			return nil, err
		}
		g, err := parseGroup(entry, fields)
		if err != nil {
			return nil, err
		}
		// A field that comes from an alias has an earlier line, so use the entry's.
		line := max(entry.Line, fields["name"].Line)
		if g.Command, err = commands.read(fields["command"], line); err != nil {
			return nil, err
		}
		if first, ok := lines[g.Name]; ok {
			return nil, errorAt(line, "the name %q is repeated from line %d", g.Name, first)
		}
		lines[g.Name] = line
		if total += g.Count; total > maxMachines {
			if count := fields["count"]; count != nil {
				line = max(entry.Line, count.Line)
			}
			return nil, errorAt(line, "the fleet has more than %d machines", maxMachines)
		}
		f = append(f, g)
	}
	return f, nil
}

var (
	safeName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	wholeNumber = regexp.MustCompile(`^(0|[1-9][0-9]*)(\.0)?$`) // not 010, which may be octal or decimal
)

// parseGroup reads all but the command.
func parseGroup(entry *yaml.Node, fields map[string]*yaml.Node) (Group, error) {
	for _, key := range []string{"name", "command"} {
		if fields[key] == nil {
			return Group{}, errorAt(entry.Line, "this machine has no %s", key)
		}
	}
	g := Group{Count: 1}
	var ok bool
	if g.Name, ok = scalar(fields["name"]); !ok {
		return Group{}, errorAt(fields["name"].Line, "the name is blank or is not text")
	}
	if !safeName.MatchString(g.Name) {
		return Group{}, errorAt(fields["name"].Line,
			"the name %.70q is not safe: use 1 to 63 of a-z, A-Z, 0-9, '.', '_' and '-', starting with a letter or digit", g.Name)
	}
	if count := fields["count"]; count != nil {
		text, _ := scalar(count)
		n, err := strconv.Atoi(strings.TrimSuffix(text, ".0"))
		if err != nil || n > maxMachines || !wholeNumber.MatchString(text) {
			return Group{}, errorAt(count.Line, "count is %.30q; it must be a number from 0 to %d, in plain digits", text, maxMachines)
		}
		g.Count = n
	}
	return g, nil
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
