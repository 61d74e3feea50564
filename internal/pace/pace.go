// Package pace decides when news that repeats is worth another line of log.
package pace

import "time"

// burst is how many changes of reason are logged without waiting.
const burst = 10

// A Pacer paces the log of one wait or one run of failures. A reason is logged
// when it is new, up to a burst, and otherwise at intervals that double from
// First to Max. Past the burst, a change is still news if it ends a reason that
// was seen to last for a tenth of Max.
//
// It is plain data: the caller brings the clock and the lock.
type Pacer struct {
	First, Max time.Duration

	began, last time.Time
	reason      string // as last logged
	spent       int    // of the burst
	skipped     int
	wavered     bool // another reason has been turned down since last
}

// Due reports whether to log reason now, and if so how many calls it has
// turned down since it last said yes.
func (p *Pacer) Due(now time.Time, reason string) (due bool, skipped int) {
	changed := reason != p.reason
	switch {
	case p.began.IsZero():
		p.began = now
	case !now.Before(p.Next()):
		if !changed && !p.wavered {
			// Only a steady reason earns the burst back, or an error that
			// holds a request id would be news every time.
			p.spent = 0
		}
	case changed && p.spent < burst:
		p.spent++
	case changed && !p.wavered && p.skipped > 0 && now.Sub(p.last) >= p.Max/10:
	default:
		p.skipped++
		p.wavered = p.wavered || changed
		return false, 0
	}
	skipped = p.skipped
	p.last, p.reason, p.skipped, p.wavered = now, reason, 0, false
	return true, skipped
}

// Next returns when any reason will be due again. Due must have been called.
func (p *Pacer) Next() time.Time {
	return p.last.Add(min(p.last.Sub(p.began)+p.First, p.Max))
}

// Reset forgets all that was logged.
func (p *Pacer) Reset() { *p = Pacer{First: p.First, Max: p.Max} }
