package starting

import (
	"lib"
	"standin/tomb"
)

type desk struct {
	tomb     tomb.Tomb
	requests chan int
}

func (d *desk) Kill()       { d.tomb.Kill(nil) }
func (d *desk) Wait() error { return d.tomb.Wait() }

func (d *desk) Ask() error {
	select {
	case d.requests <- 1:
	case <-d.tomb.Dying():
	}
	return lib.Step()
}

func (d *desk) Serve() error {
	for {
		select {
		case <-d.requests:
		case <-d.tomb.Dying():
			return nil
		}
	}
}

func (d *desk) Block() { <-d.tomb.Dying() }

func openDesk() (*desk, error) {
	d := &desk{}
	d.tomb.Go(d.Serve) // want `still running at the return`
	if err := d.Ask(); err != nil {
		return nil, err
	}
	return d, nil
}

func askingIsNotWaiting() error {
	asked, _ := openDesk() // want `never stopped or handed on`
	blocked, _ := openDesk()
	served, _ := openDesk()
	asked.Ask()
	blocked.Block()
	return served.Serve()
}
