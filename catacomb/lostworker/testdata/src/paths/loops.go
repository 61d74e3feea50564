package paths

import "lib"

func retried() (lib.Worker, error) {
	var w lib.Worker
	var err error
	for range 3 {
		if w, err = lib.New(); err == nil {
			break
		}
	}
	if err != nil {
		return nil, err
	}
	return w, nil
}

func skipped(names []string) {
	for _, name := range names {
		w := lib.Must() // want `^worker w from lib.Must is still running when the loop goes on to its next turn: stop it or hand it on first$`
		if name == "" {
			continue
		}
		lib.Take(w)
	}
}

func replacedEachTurn(changes chan bool) {
	var w lib.Worker
	for changed := range changes {
		if changed {
			w = lib.Must() // want `overwritten at line 33`
		}
	}
	lib.Take(w)
}

func stoppedBeforeReplaced(changes chan bool) {
	var w lib.Worker
	for range changes {
		if w != nil {
			w.Kill()
		}
		w = lib.Must()
	}
	lib.Take(w)
}

func previousStopped(changes chan bool) {
	var previous lib.Worker
	for range changes {
		w := lib.Must()
		if previous != nil {
			previous.Kill()
		}
		previous = w
	}
	lib.Take(previous)
}

func madeOnce(names []string) {
	var lazy, found lib.Worker
	for _, name := range names {
		if lazy == nil {
			lazy = lib.Must()
		}
		if name == "wanted" {
			found = lib.Must()
		}
	}
	lib.Take(lazy)
	lib.Take(found)
}

func loopMayNeverBeEmpty(pools []*lib.Pool) {
	w := lib.Must()
	for _, p := range pools {
		w.Join(p)
	}
}

func readForEver() {
	w := lib.Must() // want `never stopped`
	for {
		<-w.Changes()
	}
}

func heldForEver() {
	w := lib.Must() // want `never stopped`
	<-w.Changes()
	select {}
}

func readUntilDone(done chan int) {
	w := lib.Must()
	for {
		select {
		case <-w.Changes():
		case <-done:
			w.Kill()
			return
		}
	}
}

func jumpsToCleanup() {
	w := lib.Must()
	if lib.Maybe() {
		goto cleanup
	}
	<-w.Changes()
cleanup:
	w.Kill()
}

func closedChannelMeansEnded() {
	w := lib.Must()
	if _, ok := <-w.Changes(); !ok {
		return
	}
	lib.Take(w)
}
