package main

import "lib"

func main() {
	w := lib.Must()
	forgotten := lib.Must() // want `never stopped`
	<-forgotten.Changes()
	go (&app{cache: lib.Must()}).run()
	if lib.Maybe() {
		return
	}
	w.Wait()
}

type app struct{ cache *lib.Loop }

func (a *app) run() { <-a.cache.Changes() }
