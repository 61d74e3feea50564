package fleet

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxExpanded bounds the bytes in all commands: aliases can make a small file huge.
const maxExpanded = 16 << 20

// commands holds the commands read so far, so that each is read and stored once however
// many groups have it through an alias.
type commands struct {
	byList   map[*yaml.Node]sizedCommand
	expanded int // the size of all, each counted whenever it is used
}

type sizedCommand struct {
	Command
	size int
}

// read returns the command that a list holds, for the group on the line given.
func (c *commands) read(list *yaml.Node, line int) (Command, error) {
	n := resolve(list)
	if n.Kind != yaml.SequenceNode || len(n.Content) == 0 {
		return nil, errorAt(list.Line, `command must be a list of a program and its arguments, such as [sleep, "3600"]`)
	}
	command, known := c.byList[n]
	for i := 0; !known && i < len(n.Content) && c.expanded+command.size <= maxExpanded; i++ {
		arg, err := parseArgument(n.Content[i], i+1)
		if err != nil {
			return nil, err
		}
		command = sizedCommand{append(command.Command, arg), command.size + len(arg) + 1}
	}
	if c.expanded += command.size; c.expanded > maxExpanded {
		return nil, errorAt(line, "with their aliases expanded, the commands are over %d MB", maxExpanded>>20)
	}
	c.byList[n] = command
	return command.Command, nil
}

// parseArgument reads a command's item, counted from 1.
func parseArgument(item *yaml.Node, number int) (string, error) {
	arg, ok := scalar(item)
	switch {
	case !ok:
		return "", errorAt(item.Line, "item %d of the command is not text; put it in quotes", number)
	case strings.Contains(arg, "\x00"):
		return "", errorAt(item.Line, "item %d of the command has a NUL character", number)
	case resolve(item).Style == 0 && hasSmartPunctuation(arg):
		return "", errorAt(item.Line, "item %d of the command, %+.30q, has a curly quote or a no-break space; "+
			"use plain ones, or put it in plain quotes", number, arg)
	case number == 1 && arg == "":
		return "", errorAt(item.Line, "the command names no program")
	}
	return arg, nil
}

// hasSmartPunctuation reports whether text starts with a curly quote or has a no-break space.
func hasSmartPunctuation(text string) bool {
	return strings.TrimLeft(text, "“‘„") != text || strings.Contains(text, "\u00a0")
}
