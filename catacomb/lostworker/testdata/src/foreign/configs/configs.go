// Package configs has workers that are passed in structs.
package configs

import (
	"foreign/api"
	"foreign/mailer"
	"standin/juju/catacomb"
)

func leftOut() (api.Worker, error) {
	senders, _ := api.NewPool() // want `^worker senders from api.NewPool is passed in field Senders to mailer.New, which never registers or stops it: pass it to Plan.Init or Catacomb.Add$`
	return mailer.New(mailer.Config{
		Bounces: api.NewTicker(), // want `passed in field Bounces to mailer.New`
		Senders: senders,
		Limits:  mailer.Limits{Rate: api.NewTicker()}, // want `passed in field Rate to mailer.New`
	})
}

func filledInSteps() (api.Worker, error) {
	var config mailer.Config
	config.Bounces = api.NewTicker()     // want `passed in field Bounces to mailer.New`
	config.Limits.Rate = api.NewTicker() // want `passed in field Rate to mailer.New`
	return mailer.New(config)
}

func byPointer() (api.Worker, error) {
	config := new(mailer.Config)
	_ = config
	config.Bounces = api.NewTicker() // want `to mailer.NewFromPointer`
	return mailer.NewFromPointer(config)
}

func forward(config mailer.Config) (api.Worker, error) { return mailer.New(config) }

func wrap(w api.Watcher) (api.Worker, error) { return forward(mailer.Config{Bounces: w}) }

func handedDown() (api.Worker, error) {
	return wrap(api.NewTicker()) // want `is passed to wrap`
}

type Params struct{ Listed, Unpacked, Channel api.Watcher }

type relay struct {
	catacomb catacomb.Catacomb
	unpacked api.Watcher
	events   <-chan int
}

func (r *relay) loop() error { <-r.unpacked.Changes(); return nil }

func (p Params) start() (*relay, error) {
	r := &relay{unpacked: p.Unpacked, events: p.Channel.Changes()}
	<-p.Listed.Changes()
	return r, catacomb.Invoke(catacomb.Plan{Site: &r.catacomb, Work: r.loop, Init: []catacomb.Worker{p.Listed}})
}

func inSamePackage() (*relay, error) {
	return Params{
		api.NewTicker(),
		api.NewTicker(), // want `kept in field Unpacked`
		api.NewTicker(), // want `kept in field Channel`
	}.start()
}

// The rest are correct.

func taken() (api.Worker, error) {
	return mailer.New(mailer.Config{
		Inbox:  api.NewTicker(),
		Outbox: api.NewTicker(),
		Spam:   api.NewTicker(),
		Unused: api.NewTicker(),
		Limits: mailer.Limits{Quota: api.NewTicker()},
	})
}

func takenInSamePackage() (*relay, error) { return Params{Listed: api.NewTicker()}.start() }

func takenAfterForwarding() (api.Worker, error) {
	return forward(mailer.Config{Inbox: api.NewTicker()})
}

func lent(c *catacomb.Catacomb) (api.Worker, error) {
	bounces := api.NewTicker()
	if err := c.Add(bounces); err != nil {
		return nil, err
	}
	return mailer.New(mailer.Config{Bounces: bounces})
}

func addedFromConfig(c *catacomb.Catacomb) (api.Worker, error) {
	config := mailer.Config{Bounces: api.NewTicker()}
	if err := c.Add(config.Bounces); err != nil {
		return nil, err
	}
	return mailer.New(config)
}

func borrowed(r api.Registry) (api.Worker, error) {
	bounces, _ := r.DiskWatcher()
	return mailer.New(mailer.Config{Bounces: bounces})
}

func closedByItsMethod() error {
	config := mailer.Config{Bounces: api.NewTicker()}
	defer config.Close()
	m, err := mailer.New(config)
	if err != nil {
		return err
	}
	return m.Wait()
}

// Each of these reads the watcher, and also lets the config go where it is not followed.

func read(config mailer.Config) { <-config.Bounces.Changes() }

var saved mailer.Config

func toFunctionValue(start func(mailer.Config)) {
	config := mailer.Config{Bounces: api.NewTicker()}
	read(config)
	start(config)
}

func toInterface(keep func(any)) {
	config := mailer.Config{Bounces: api.NewTicker()}
	read(config)
	var boxed any = &config
	keep(boxed)
}

func toCaller() mailer.Config {
	config := mailer.Config{Bounces: api.NewTicker()}
	read(config)
	return config
}

func toCallerByName() (config mailer.Config) {
	config.Bounces = api.NewTicker()
	read(config)
	return
}

func toCallerByPointer(config *mailer.Config) {
	alias := config
	alias.Bounces = api.NewTicker()
	read(*alias)
}

func toGlobal() {
	config := mailer.Config{Bounces: api.NewTicker()}
	read(config)
	saved = config
}

func toExportedField() *mailer.Open { return mailer.NewOpen(mailer.Config{Bounces: api.NewTicker()}) }

func closeAll(all ...mailer.Config) { all[0].Close() }

func toVariadic() {
	config := mailer.Config{Bounces: api.NewTicker()}
	read(config)
	closeAll(config)
}

func retry(config mailer.Config, n int) {
	if n > 0 {
		retry(config, n-1)
		return
	}
	read(config)
	config.Close()
}

func toRecursion() { retry(mailer.Config{Bounces: api.NewTicker()}, 3) }

type embedding struct{ mailer.Config }

func toPromotedMethod() {
	e := embedding{mailer.Config{Bounces: api.NewTicker()}}
	<-e.Bounces.Changes()
	e.Close()
}

type Wrapped struct {
	api.Watcher
	Name string
}

func toEmbeddedWorker() {
	w := Wrapped{Watcher: api.NewTicker()}
	<-w.Watcher.Changes()
	w.Kill()
}

func toSlice() []mailer.Config {
	config := mailer.Config{Bounces: api.NewTicker()}
	read(config)
	return []mailer.Config{config}
}

func (r *relay) closeFirst(config, _ mailer.Config) { config.Close() }

func toMethodExpression(r *relay) {
	config := mailer.Config{Bounces: api.NewTicker()}
	read(config)
	closeFirst := (*relay).closeFirst
	closeFirst(r, config, mailer.Config{})
}
