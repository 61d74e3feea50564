package fleet

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// scalar returns a value as it was written, so 1.10 and no stay as they are.
func scalar(n *yaml.Node) (text string, ok bool) {
	n = resolve(n)
	return n.Value, n.Kind == yaml.ScalarNode && slices.Contains(textTags, n.ShortTag())
}

var textTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!merge"}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// mappings holds the mappings read so far, so that each is read once however
// often it is merged. One that is still being read is nil.
type mappings map[*yaml.Node]map[string]*yaml.Node

// fields returns the values of a mapping that may have only the known keys,
// with those that it takes from others through "<<".
func (seen mappings) fields(at *yaml.Node, known ...string) (map[string]*yaml.Node, error) {
	n := resolve(at)
	if n.Kind != yaml.MappingNode {
		return nil, errorAt(at.Line, "expected keys and values (%s)", strings.Join(known, ", "))
	}
	if fields, ok := seen[n]; ok {
		if fields == nil {
			return nil, errorAt(at.Line, "this alias includes itself")
		}
		return fields, nil
	}
	seen[n] = nil
	own := make(map[string]*yaml.Node)
	for pair := range slices.Chunk(n.Content, 2) {
		key := resolve(pair[0]).Value
		if key != "<<" && !slices.Contains(known, key) {
			return nil, errorAt(pair[0].Line, "unknown key %.70q; expected %s", key, strings.Join(known, ", "))
		}
		if own[key] != nil {
			return nil, errorAt(pair[0].Line, "the key %q is repeated", key)
		}
		own[key] = pair[1]
	}
	fields := make(map[string]*yaml.Node)
	if merge := own["<<"]; merge != nil {
		sources := []*yaml.Node{merge}
		if merge.Kind == yaml.SequenceNode {
			sources = merge.Content
		}
		for _, source := range slices.Backward(sources) { // the first wins
			merged, err := seen.fields(source, known...)
			if err != nil {
				return nil, err
			}
			maps.Copy(fields, merged)
		}
	}
	maps.Copy(fields, own)
	seen[n] = fields
	return fields, nil
}
