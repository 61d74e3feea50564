package inspect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sexton/sexton/lockorder"
)

func isDeadlock(v lockorder.Violation) bool { return v.Kind == lockorder.Deadlock }

// rankViolations puts deadlocks first, and each distinct violation before any repeat, so
// that one bug on a thousand locks does not hide another.
func rankViolations(all []lockorder.Violation) []lockorder.Violation {
	type ranked struct {
		lockorder.Violation
		rank int
	}
	list := make([]ranked, len(all))
	seen := make(map[string]int)
	for i, v := range all {
		sort := v.Kind.String()
		for _, lock := range v.Locks {
			// The number in "Mutex#7 (cache.go:42)" tells only instances apart.
			name, rest, _ := strings.Cut(lock, "#")
			sort += "\n" + name + strings.TrimLeft(rest, "0123456789")
		}
		list[i] = ranked{v, 2 * seen[sort]}
		if !isDeadlock(v) {
			list[i].rank++
		}
		seen[sort]++
	}
	slices.SortStableFunc(list, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for i, r := range list {
		all[i] = r.Violation
	}
	return all
}

type violation struct{ lockorder.Violation }

func (v violation) text() string { return v.Error() }

func findViolations() (all []violation) {
	for _, v := range rankViolations(lockorder.Violations()) {
		all = append(all, violation{v})
	}
	return all
}
