package main

import "lib"

func main() {
	w := lib.Must()
	forgotten := lib.Must() // want `never stopped`
	<-forgotten.Changes()
	if lib.Maybe() {
		return
	}
	w.Wait()
}
