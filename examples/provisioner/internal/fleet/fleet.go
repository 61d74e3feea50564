// Package fleet reads fleet files in YAML or JSON, and reports each error with its
// line number.
package fleet

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	maxMachines = 10_000
	maxExpanded = 16 << 20 // bytes in all commands: aliases can make a small file huge
)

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

// String returns the fleet as a fleet file, with nothing left to defaults.
func (f Fleet) String() string {
	if len(f) == 0 {
		return "machines: [] # 0 in all\n"
	}
	var b strings.Builder
	fmt.Fprintf(&b, "machines: # %d in all\n", len(f.Machines()))
	for _, g := range f {
		quoted := make([]string, len(g.Command))
		for i, arg := range g.Command {
			quoted[i] = strconv.Quote(arg)
		}
		fmt.Fprintf(&b, "  - name: %q\n    count: %d\n    command: [%s]\n", g.Name, g.Count, strings.Join(quoted, ", "))
	}
	return b.String()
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
	var total, expanded int
	entries, lines := mappings{}, map[string]int{}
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
		for _, arg := range g.Command {
			expanded += len(arg) + 1
		}
		if expanded > maxExpanded {
			return nil, errorAt(line, "with their aliases expanded, the commands are over %d MB", maxExpanded>>20)
		}
		f = append(f, g)
	}
	return f, nil
}

var (
	safeName    = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)
	wholeNumber = regexp.MustCompile(`^(0|[1-9][0-9]*)(\.0)?$`) // not 010, which may be octal or decimal
)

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
	list := fields["command"]
	if resolve(list).Kind != yaml.SequenceNode || len(resolve(list).Content) == 0 {
		return Group{}, errorAt(list.Line, `command must be a list of a program and its arguments, such as [sleep, "3600"]`)
	}
	for i, item := range resolve(list).Content {
		arg, ok := scalar(item)
		switch {
		case !ok:
			return Group{}, errorAt(item.Line, "item %d of the command is not text; put it in quotes", i+1)
		case strings.Contains(arg, "\x00"):
			return Group{}, errorAt(item.Line, "item %d of the command has a NUL character", i+1)
		case resolve(item).Style == 0 && hasSmartPunctuation(arg):
			return Group{}, errorAt(item.Line, "item %d of the command, %+.30q, has a curly quote or a no-break space; "+
				"use plain ones, or put it in plain quotes", i+1, arg)
		case i == 0 && arg == "":
			return Group{}, errorAt(item.Line, "the command names no program")
		}
		g.Command = append(g.Command, arg)
	}
	return g, nil
}

// hasSmartPunctuation reports whether text starts with a curly quote or has a no-break space.
func hasSmartPunctuation(text string) bool {
	return strings.TrimLeft(text, "“‘„") != text || strings.Contains(text, "\u00a0")
}

func errorAt(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %s", line, fmt.Sprintf(format, args...))
}
