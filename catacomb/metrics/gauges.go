package metrics

import "github.com/prometheus/client_golang/prometheus"

type problemClass struct{ kind, severity string }

// problemClasses exist from zero. Any other that inspect gives exists while it lasts.
var problemClasses = []problemClass{
	{"deadlocked", "critical"},
	{"dead", "critical"},
	{"stuck stopping", "critical"},
	{"failed", "critical"},
	{"not answering", "critical"},
	{"missing an input", "critical"},
	{"backing off", "warning"},
	{"restarting", "warning"},
	{"failing", "warning"},
	{"waiting", "warning"},
	{"recovering", "notice"},
	{"waiting", "notice"},
}

// gauges adds up the readings of one scrape.
type gauges struct {
	queueLabel func(path []string) string

	workers  [len(states)]int
	problems map[problemClass]int
	queues   map[string]queueStats
	ledgers  ledgerStats
}

func newGauges(queueLabel func(path []string) string) *gauges {
	g := &gauges{queueLabel: queueLabel, problems: make(map[problemClass]int), queues: make(map[string]queueStats)}
	for _, class := range problemClasses {
		g.problems[class] = 0
	}
	return g
}

func (g *gauges) add(r reading) {
	for _, p := range r.problems {
		g.problems[problemClass{p.Kind, p.Severity}]++
	}
	if r.summary == nil {
		return
	}
	for state, n := range r.summary.workers {
		g.workers[state] += n
	}
	for _, q := range r.summary.queues {
		label := g.queueLabel(q.path)
		g.queues[label] = g.queues[label].plus(q.queueStats)
	}
	g.ledgers = g.ledgers.plus(r.summary.ledgers)
}

func (g *gauges) collect(out chan<- prometheus.Metric) {
	for state, n := range g.workers {
		out <- workers.sample(float64(n), states[state])
	}
	for class, n := range g.problems {
		out <- problems.sample(float64(n), class.kind, class.severity)
	}
	for group, q := range g.queues {
		out <- queueDepth.sample(float64(q.depth), group)
		out <- queueOldest.sample(q.oldest.Seconds(), group)
		out <- queueFailing.sample(float64(q.failing), group)
	}
	out <- ledgerReleases.sample(float64(g.ledgers.releases))
	out <- ledgerOldest.sample(g.ledgers.oldest.Seconds())
	out <- ledgerStrays.sample(float64(g.ledgers.strays))
	out <- ledgerMissing.sample(float64(g.ledgers.missing))
}
