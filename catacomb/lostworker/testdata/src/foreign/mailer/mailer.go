// Package mailer has constructors that take their workers in a config.
package mailer

import (
	"foreign/api"
	"standin/errors"
	"standin/juju/catacomb"
)

type Config struct {
	Inbox   api.Watcher // listed in Init
	Outbox  api.Watcher // added by the loop
	Spam    api.Watcher // stopped by Kill
	Bounces api.Watcher // only read
	Senders *api.Pool   // only used
	Unused  api.Watcher
	Limits  Limits
}

type Limits struct {
	Quota api.Watcher // listed in Init
	Rate  api.Watcher // only read
}

func (c Config) Validate() error {
	if c.Inbox == nil || c.Bounces == nil {
		return errors.New("nil watcher")
	}
	return nil
}

type Mailer struct {
	catacomb catacomb.Catacomb
	config   Config
}

func New(config Config) (*Mailer, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	m := &Mailer{config: config}
	return m, catacomb.Invoke(catacomb.Plan{
		Site: &m.catacomb,
		Work: m.loop,
		Init: []catacomb.Worker{config.Inbox, m.config.Limits.Quota},
	})
}

func NewFromPointer(config *Config) (*Mailer, error) { return New(*config) }

func (m *Mailer) Kill()       { m.config.Spam.Kill(); m.catacomb.Kill(nil) }
func (m *Mailer) Wait() error { return m.catacomb.Wait() }

func (m *Mailer) loop() error {
	if err := m.catacomb.Add(m.config.Outbox); err != nil {
		return err
	}
	limits := m.config.Limits
	select {
	case <-m.config.Inbox.Changes():
	case <-m.config.Outbox.Changes():
	case <-m.config.Spam.Changes():
	case <-m.config.Bounces.Changes():
	case <-limits.Quota.Changes():
	case <-limits.Rate.Changes():
	}
	return m.config.Senders.StartWorker("smtp")
}

// Open keeps its config where any package can reach it.
type Open struct{ Config Config }

func NewOpen(config Config) *Open {
	<-config.Bounces.Changes()
	return &Open{config}
}

// Close stops what New leaves to its caller.
func (c *Config) Close() { c.Bounces.Kill() }
