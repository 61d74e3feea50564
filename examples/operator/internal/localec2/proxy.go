package localec2

import (
	"maps"
	"net/http"
	"net/url"
	"sync"
	"time"
)

// A Call is the parameters of a request, in EC2's query protocol.
type Call struct{ url.Values }

// Action returns the name of the operation, such as "RunInstances".
func (c Call) Action() string { return c.Get("Action") }

// Faults says how the server misbehaves. The zero value is instant and reliable.
type Faults struct {
	// Lag is how long a new resource is unknown to other calls, and how long an
	// instance takes to terminate.
	Lag time.Duration

	// PageSize is the most instances in one answer. Zero leaves it to the caller.
	PageSize int

	// Unlisted is an ID that lists leave out, though it is found when asked for.
	Unlisted string

	// Throttle says whether to refuse a call with RequestLimitExceeded.
	Throttle func(Call) bool

	// Lose runs once a call has succeeded, and says whether to break the connection
	// instead of answering.
	Lose func(Call) bool
}

// A Proxy stands in front of moto.
type Proxy struct {
	mu     sync.Mutex // guards the next two
	faults Faults
	calls  map[string]int

	// moto is not safe for concurrent use. Taking turns also keeps Lag true on a busy
	// machine: no list overtakes a create that has begun.
	turn  chan struct{}
	rules *rules // guarded by turn
}

func newProxy(moto string) *Proxy {
	return &Proxy{calls: make(map[string]int), turn: make(chan struct{}, 1), rules: newRules(moto)}
}

// SetFaults sets the faults of the calls that arrive from here on.
func (p *Proxy) SetFaults(f Faults) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = f
}

// Calls returns how many have arrived at the server's URL, by action.
func (p *Proxy) Calls() map[string]int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return maps.Clone(p.calls)
}

func (p *Proxy) admit(call Call) Faults {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[call.Action()]++
	return p.faults
}

func (p *Proxy) handler(faulty bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		call := Call{r.PostForm}
		var faults Faults
		if faulty {
			faults = p.admit(call)
		}
		if faults.Throttle != nil && faults.Throttle(call) {
			refusal(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.").write(w)
			return
		}

		select {
		case p.turn <- struct{}{}:
		case <-r.Context().Done():
			return
		}
		a := p.rules.answer(call, r.Header, faults)
		<-p.turn

		if a.ok() && faults.Lose != nil && faults.Lose(call) {
			panic(http.ErrAbortHandler)
		}
		a.write(w)
	}
}
