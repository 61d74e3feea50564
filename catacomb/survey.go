package catacomb

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sexton/sexton/internal/core"
	"github.com/sexton/sexton/internal/pause"
)

// reportPatience is how long a report waits for other people's Reporters.
const reportPatience = 950 * time.Millisecond

// Report describes the catacomb and all that it owns.
//
// It works while workers are deadlocked: it takes no lock that they can hold,
// and waits less than a second in all for children's own Report methods. One
// that has not answered is marked so, and is not called again until it has.
func (c *Catacomb) Report() Report {
	now := time.Now()
	s := survey{deadline: now.Add(reportPatience)}
	if m := c.parent.Load(); m != nil {
		// An owner that is asking must get what there is before it gives up.
		if q := m.question.Load(); q != nil && now.Before(q.deadline) {
			s.deadline = now.Add(q.deadline.Sub(now) * 9 / 10)
		}
	}
	var r Report
	s.walk(c, &r)
	s.collect()
	return r
}

// A survey makes one report. It asks every Reporter before it waits for any,
// so that one that hangs costs no other its place.
type survey struct {
	deadline time.Time
	expired  bool
	asked    []slot
}

// A slot is the part of a report that awaits an answer.
type slot struct {
	*question
	m    *member
	into *Report
}

// A question is one call of a member's Report method.
type question struct {
	deadline time.Time
	done     chan struct{}
	shared   bool   // by several surveys; guarded by the owner's mu until done
	answer   Report // set before done is closed
	err      error  // likewise
}

func (s *survey) walk(c *Catacomb, r *Report) {
	c.noticeContext()
	c.mu.Lock()
	c.scope.describe(r)
	r.State, r.Since = c.state(), c.since
	errs := c.errs
	var members []*member
	for m := range c.members.all {
		if m != &c.work {
			members = append(members, m)
		}
	}
	if len(members) > 0 {
		r.Children = make([]Report, len(members))
	}
	for i, m := range members {
		if m.site == nil {
			kid := &r.Children[i]
			m.scope.describe(kid)
			kid.State, kid.Since = r.State, m.since
			if c.phase != alive && c.since.After(m.since) {
				kid.Since = c.since
			}
		}
	}
	c.mu.Unlock()

	if err := errs.result(); err != nil {
		r.Error = err.Error()
	}
	for i, m := range members {
		s.visit(m, &r.Children[i])
	}
}

// state is called with mu held.
func (c *Catacomb) state() string {
	switch {
	case c.phase == dead:
		return core.StateDead
	case c.phase != alive:
		return core.StateDying
	case c.invoked.Load():
		return core.StateRunning
	}
	return core.StateInert
}

func (s *survey) visit(m *member, r *Report) {
	reporter, ok := m.worker.(Reporter)
	_, bare := m.worker.(*Catacomb)
	if !ok || bare || s.expired {
		s.outline(m, r)
		return
	}
	q := m.ask(reporter, s.deadline)
	if time.Now().After(q.deadline) {
		s.finish(slot{q, m, r}) // an earlier report waited long enough
		return
	}
	s.asked = append(s.asked, slot{q, m, r})
}

// outline fills in what is known of m without calling it.
func (s *survey) outline(m *member, r *Report) {
	if m.site != nil {
		s.walk(m.site, r)
	}
}

// ask calls the member's Report, or joins the call that is out.
func (m *member) ask(reporter Reporter, deadline time.Time) *question {
	c := m.owner
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := m.question.Load(); q != nil {
		q.shared = true
		return q
	}
	q := &question{deadline: deadline, done: make(chan struct{})}
	m.question.Store(q)
	go guard(m.scope, func(context.Context) error {
		q.answer = reporter.Report()
		return nil
	}, func(err error) { q.err = err }, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		m.question.Store(nil)
		close(q.done)
	})
	return q
}

func (s *survey) collect() {
	for len(s.asked) > 0 { // an outline may ask more
		slot := s.asked[0]
		s.asked = s.asked[1:]
		s.expired = s.expired || pause.Sleep(time.Until(s.deadline), slot.done)
		s.finish(slot)
	}
}

// finish fills a slot with its answer, or with an outline if there is none.
func (s *survey) finish(slot slot) {
	why := "its Report method has not returned"
	if pause.Closed(slot.done) {
		if slot.err == nil {
			slot.fill()
			return
		}
		why = fmt.Sprintf("its Report method failed: %v", slot.err)
	}
	s.outline(slot.m, slot.into)
	core.SetDetail(&slot.into.Details, core.DetailNoAnswer, why)
}

// fill uses the answer, with the basics added if it left them out. A worker's own
// word for its state cannot hide that its catacomb is dying.
func (s slot) fill() {
	answer, known := s.answer, *s.into
	if s.shared {
		answer = answer.clone()
	}
	ending := false
	if site := s.m.site; site != nil {
		site.mu.Lock()
		known.Name, known.State, known.Since = site.scope.name, site.state(), site.since
		ending = site.phase != alive && s.m.role == child
		site.mu.Unlock()
	}
	answer.Name = cmp.Or(answer.Name, known.Name)
	if answer.State == "" || ending && answer.State != core.StateDying {
		answer.State, answer.Since = known.State, known.Since
	}
	if ending {
		answer.State = core.StateDying // even if its catacomb is dead, its Wait has not returned
	}
	*s.into = answer
}
