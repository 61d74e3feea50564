package paths

import "lib"

func stoppedByLaterClosure() {
	w := lib.Must()
	go func() { w.Kill() }()
}

func onlyReadByClosure() {
	w := lib.Must() // want `never stopped`
	go func() {
		for range w.Changes() {
		}
	}()
}

func stoppedByEarlierClosure() {
	var w lib.Worker
	stop := func() { w.Kill() }
	w = lib.Must()
	stop()
	w = lib.Must()
	stop()
}

func stoppedThroughAddress(later func(*lib.Worker)) {
	var w lib.Worker
	later(&w)
	w = lib.Must()
}

func stoppedByEarlierDefer() (w lib.Worker, err error) {
	defer func() {
		if err != nil && w != nil {
			w.Kill()
		}
	}()
	w = lib.Must()
	if err := lib.Step(); err != nil {
		return nil, err
	}
	return w, nil
}

func deferSeesOnlyTheLast() {
	w := lib.Must() // want `overwritten`
	defer func() { w.Kill() }()
	w = lib.Must()
}

func deferSeesOnlyTheFirst() {
	w := lib.Must()
	defer w.Kill()
	w = lib.Must() // want `never stopped`
}

func deferredEachTurn() {
	for range 3 {
		w := lib.Must()
		defer func() { w.Kill() }()
	}
}

func deferredTooLate() error {
	w := lib.Must() // want `at the return`
	if err := lib.Step(); err != nil {
		return err
	}
	defer func() { w.Kill() }()
	return nil
}

func madeForOuterFunction() {
	var w lib.Worker
	func() { w = lib.Must() }()
	w.Kill()
}

var lostInLiteral = func() {
	w := lib.Must() // want `never stopped`
	<-w.Changes()
}

var packageLevel = lib.Must()
