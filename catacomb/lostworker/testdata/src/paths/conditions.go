package paths

import (
	"lib"
	"standin/errors"
)

type config struct {
	On    bool
	Mode  int
	Names []string
}

func sameConditionTwice(cfg config) {
	var a, b, c, d lib.Worker
	if cfg.On {
		a = lib.Must()
	}
	if cfg.Mode == 1 {
		b = lib.Must()
	}
	if len(cfg.Names) > 0 {
		c = lib.Must()
	}
	if cfg.Mode > 7 || cfg.On {
		d = lib.Must()
	}
	if cfg.Mode > 7 || cfg.On {
		d.Kill()
	}
	if len(cfg.Names) != 0 {
		c.Kill()
	}
	switch cfg.Mode {
	case 2:
	case 1:
		b.Kill()
	default:
	}
	if !cfg.On {
		return
	}
	a.Kill()
}

func conditionChanges(cfg config) {
	var w lib.Worker
	if cfg.On {
		w = lib.Must() // want `when the function ends`
	}
	cfg.On = lib.Maybe()
	if cfg.On {
		w.Kill()
	}
}

func flagged() {
	w := lib.Must()
	var given bool
	if lib.Maybe() {
		lib.Take(w)
		given = true
	}
	if !given {
		w.Kill()
	}
}

func errorAsFlag() (err error) {
	w := lib.Must()
	if lib.Maybe() {
		err = errors.New("no")
	} else {
		lib.Take(w)
	}
	if err != nil {
		w.Kill()
	}
	return err
}

func switchThatMayBeExhaustive(cfg config) {
	w := lib.Must()
	switch cfg.Mode {
	case 0:
		lib.Take(w)
	case 1:
		w.Kill()
	}
}

func oneCaseForgets(cfg config) {
	w := lib.Must() // want `when the function ends`
	switch cfg.Mode {
	case 0:
		lib.Take(w)
	case 1:
	}
}

func sentinelAsFlag() (err error) {
	w := lib.Must()
	if lib.Maybe() {
		err = errors.ErrGone
	} else {
		lib.Take(w)
	}
	if cause := err; cause != nil {
		w.Kill()
	}
	return err
}
