// Package paths has the shapes of control flow.
package paths

import (
	"example.com/sexton/catacomb"
	"lib"
	"standin/errors"
)

func earlyReturn(api lib.API, c *catacomb.Catacomb) error {
	w, err := api.WatchMachines() // want `^worker w from api.WatchMachines is still running at the return on line 16: stop it there, or hand it on before$`
	if err != nil {
		return err
	}
	if err := lib.Step(); err != nil {
		return err
	}
	return c.Add(w)
}

func secondConstructorFails(api lib.API, c *catacomb.Catacomb) error {
	machines, err := api.WatchMachines() // want `worker machines .* at the return on line 28`
	if err != nil {
		return err
	}
	profiles, err := api.WatchProfiles()
	if err != nil {
		return err
	}
	lib.Take(machines)
	return c.Add(profiles)
}

func errorTestedInManyWays(s *struct{ err error }) {
	if w, err := lib.New(); nil == err {
		w.Kill()
	}
	if w, err := lib.New(); errors.Is(err, errors.ErrGone) || errors.IsNotFound(err) || err == errors.ErrGone {
		return
	} else if err != nil && lib.Maybe() {
		return
	} else {
		w.Kill()
	}
	if w, _ := lib.New(); w != nil {
		w.Kill()
	}
	switch w, err := lib.New(); errors.Trace(err) {
	case errors.ErrGone:
	case nil:
		w.Kill()
	default:
	}
	switch w, err := lib.New(); {
	case err != nil:
	default:
		w.Kill()
	}
	switch w, err := lib.New(); err.(type) {
	case nil:
		w.Kill()
	}
	if w, err := lib.New(); errors.Succeeded(err) {
		w.Kill()
	}
	w, err := lib.New()
	if code := errors.Code(err); code == 0 {
		w.Kill()
	}
	v, err := lib.New()
	err = errors.Trace(err)
	if failed := err != nil; !failed {
		v.Kill()
	}
	var u *lib.Loop
	if u, s.err = lib.New(); s.err == nil {
		u.Kill()
	}
}

func lostPastKnownErrorTests() {
	w, err := lib.New() // want `at the return on line 89`
	if errors.IsNotFound(err) {
		return
	}
	if errors.Trace(err) != nil {
		return
	} else if lib.Maybe() {
		return
	}
	w.Kill()
}

func errorOrSomethingElse() {
	w, err := lib.New() // want `at the return`
	if err != nil || lib.Maybe() {
		return
	}
	w.Kill()
}

func commaOK(tryNew func() (lib.Worker, bool)) {
	if w, ok := tryNew(); ok {
		w.Kill()
	}
}

type testingTB interface {
	Fatalf(string, ...any)
	SkipNow()
	Errorf(string, ...any)
}

func giveUp(t testingTB) { t.Fatalf("no") }

func pathsThatDoNotReturn(t testingTB, n int) {
	w := lib.Must()
	switch n {
	case 0:
		panic("no")
	case 1:
		t.Fatalf("no")
	case 2:
		t.SkipNow()
	case 3:
		errors.Die(nil)
	case 4:
		giveUp(t)
	default:
		w.Kill()
	}
}

func errorfReturns(t testingTB) {
	w := lib.Must() // want `at the return`
	if lib.Maybe() {
		t.Errorf("no")
		return
	}
	w.Kill()
}

func namedResult() (w lib.Worker, err error) {
	w, err = lib.New()
	if err == nil {
		err = lib.Step()
	}
	return
}

func namedResultReplaced() (w lib.Worker, err error) {
	w, err = lib.New() // want `at the return`
	if err = lib.Step(); err != nil {
		return nil, err
	}
	return w, nil
}
