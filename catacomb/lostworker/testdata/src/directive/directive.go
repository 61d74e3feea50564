// Package directive has lines that are silenced, and their neighbours.
package directive

import "lib"

func silenced() {
	lib.Must() //lostworker:ignore
	lib.Must() // want `discarded`
	lib.Must() //lostworker:ignore it lives as long as the process

	//lostworker:ignore so does this one
	lib.Must()
	lib.Must() // want `discarded`

	//lostworker:ignore

	lib.Must() // want `discarded`

	//lostworker:ignored
	lib.Must() // want `discarded`

	// lostworker:ignore
	lib.Must() // want `discarded`

	if lib.Maybe() { //lostworker:ignore
		lib.Must() // want `discarded`
	}
}
