package localec2

import (
	"fmt"
	"strings"
)

// A tagIndex has the IDs that were created with each tag. moto reads every tag in the
// account for each resource that it filters by tag, which is too slow for 100 machines.
type tagIndex map[tag][]string

type tag struct{ key, value string }

// add records the tags of a create.
func (x tagIndex) add(call Call, id string) {
	for i := 1; call.Has(fmt.Sprintf("TagSpecification.1.Tag.%d.Key", i)); i++ {
		prefix := fmt.Sprintf("TagSpecification.1.Tag.%d.", i)
		t := tag{call.Get(prefix + "Key"), call.Get(prefix + "Value")}
		x[t] = append(x[t], id)
	}
}

// narrow puts a filter by ID before a list's own, if few resources have one of the tags
// that it asks for. moto still applies the others, and its answer is the same.
func (x tagIndex) narrow(call Call, idFilter string) {
	const few = 4
	var ids []string
	n := 1
	for ; call.Has(fmt.Sprintf("Filter.%d.Name", n)); n++ {
		prefix := fmt.Sprintf("Filter.%d.", n)
		key, byTag := strings.CutPrefix(call.Get(prefix+"Name"), "tag:")
		if found := x[tag{key, call.Get(prefix + "Value.1")}]; byTag && !call.Has(prefix+"Value.2") && len(found) <= few {
			ids = append([]string{"none"}, found...) // a filter needs a value
		}
	}
	if ids == nil {
		return
	}
	for name, value := range call.Values {
		if rest, first := strings.CutPrefix(name, "Filter.1."); first {
			call.Values[fmt.Sprintf("Filter.%d.%s", n, rest)] = value
			call.Del(name)
		}
	}
	call.Set("Filter.1.Name", idFilter)
	for i, id := range ids {
		call.Set(fmt.Sprint("Filter.1.Value.", i+1), id)
	}
}
