package dependency

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func definitionOf(name string, inputs ...string) *definition {
	r := &definition{typedName: typedName{name: name}}
	for _, input := range inputs {
		r.declared = append(r.declared, inputDecl{typedName: typedName{name: input}})
	}
	return r
}

func requireOrdered(t *testing.T, g *graph) {
	t.Helper()
	count := 0
	for n := g.order.head.after; n != &g.order.tail; n = n.after {
		count++
		if n.before.rank >= n.rank || n.rank >= n.after.rank {
			t.Fatalf("%s is out of rank", n.name)
		}
		for _, e := range n.inputs {
			if e.from.rank >= n.rank {
				t.Fatalf("%s comes before its input %s", n.name, e.from.name)
			}
		}
	}
	require.Len(t, g.nodes, count)
}

func TestGraphRefusesExactlyTheCycles(t *testing.T) {
	for seed := range uint64(30) {
		rng := rand.New(rand.NewPCG(seed, 0))
		pick := func() string { return fmt.Sprint(rng.IntN(25)) }
		var g graph
		g.init()
		model := make(map[string][]string)
		for range 200 {
			name := pick()
			if _, installed := model[name]; installed {
				if rng.IntN(2) == 0 {
					g.uninstall(g.nodes[name])
					delete(model, name)
				}
				continue
			}
			inputs := slices.Compact(slices.Sorted(slices.Values([]string{pick(), pick(), pick()}[:rng.IntN(4)])))
			model[name] = inputs
			reached := slices.Clone(inputs)
			for i := 0; i < len(reached); i++ { // it grows
				for _, next := range model[reached[i]] {
					if !slices.Contains(reached, next) {
						reached = append(reached, next)
					}
				}
			}

			_, err := g.install([]*definition{definitionOf(name, inputs...)})
			require.Equal(t, slices.Contains(reached, name), err != nil, "seed %d: %v", seed, err)
			if err != nil {
				_, text, _ := strings.Cut(err.Error(), "cycle: ")
				path := strings.Split(text, " -> ")
				require.Equal(t, name, path[0])
				require.Equal(t, name, path[len(path)-1])
				for i := range path[1:] {
					require.Contains(t, model[path[i]], path[i+1], "seed %d: %v", seed, err)
				}
				delete(model, name)
			}
			requireOrdered(t, &g)
		}
		for name := range model {
			g.uninstall(g.nodes[name])
		}
		require.Empty(t, g.nodes)
	}
}

// The count of steps stands in for time.
func TestCheckingForCyclesIsNotQuadratic(t *testing.T) {
	const n = 1500
	evensFirst := make([]int, n)
	for i := range evensFirst {
		evensFirst[i] = 2*i%n + 2*i/n
	}
	rng := rand.New(rand.NewPCG(1, 1))
	for name, order := range map[string][]int{"evens first": evensFirst, "random": rng.Perm(n)} {
		for _, width := range []int{1, 10, 60} {
			var g graph
			g.init()
			for _, i := range order {
				layerBefore := (i/width - 1) * width
				inputs := []string{fmt.Sprint(layerBefore + rng.IntN(width)), fmt.Sprint(layerBefore + rng.IntN(width)), fmt.Sprint(layerBefore + rng.IntN(width))}
				_, err := g.install([]*definition{definitionOf(fmt.Sprint(i), slices.Compact(slices.Sorted(slices.Values(inputs)))...)})
				require.NoError(t, err)
			}
			requireOrdered(t, &g)
			require.Less(t, g.order.steps, uint64(20*n), "%s, in layers of %d", name, width)
		}
	}
}
