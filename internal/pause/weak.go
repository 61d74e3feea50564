package pause

import (
	"time"
	"weak"
)

// AfterFuncWeak calls f(p) after d, unless p has been collected. It is for a timer that
// only reports on a hang: the runtime's goroutineleak profile proves nothing about what
// a timer can reach. F must not capture anything that leads to p.
func AfterFuncWeak[T any](d time.Duration, p *T, f func(*T)) *time.Timer {
	target := weak.Make(p)
	return AfterFunc(d, func() {
		if p := target.Value(); p != nil {
			f(p)
		}
	})
}
