package dependency

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
)

type uncomparable struct {
	f     func() int
	list  []int
	m     map[int]int
	inner any
	ratio [1]float64
}

//go:noinline
func closure(n int) func() int { return func() int { return n } }

func TestInputIsRecognisedByACopyAndByNothingElse(t *testing.T) {
	input := uncomparable{closure(1), []int{1, 2}, map[int]int{}, closure(2), [1]float64{math.NaN()}}
	in := Inputs{values: []inputValue{{}, {value: 3}, {value: input}, {value: input.f}}}
	assert.True(t, in.contains(input))
	assert.True(t, in.contains(input.f))
	assert.False(t, in.contains(closure(1)))

	for name, change := range map[string]func(*uncomparable){
		"another closure of one function": func(u *uncomparable) { u.f = closure(1) },
		"a nil function":                  func(u *uncomparable) { u.f = nil },
		"an equal slice":                  func(u *uncomparable) { u.list = []int{1, 2} },
		"a shorter slice":                 func(u *uncomparable) { u.list = u.list[:1] },
		"an equal map":                    func(u *uncomparable) { u.m = map[int]int{} },
		"a closure in an interface":       func(u *uncomparable) { u.inner = closure(2) },
		"a nil interface":                 func(u *uncomparable) { u.inner = nil },
		"an array's element":              func(u *uncomparable) { u.ratio[0] = 1 },
	} {
		other := input
		change(&other)
		assert.False(t, in.contains(other), name)
	}
}
