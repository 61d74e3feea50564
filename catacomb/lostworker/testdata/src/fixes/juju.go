package fixes

import (
	"foreign/api"
	"standin/context"
	"standin/juju/catacomb"
)

type monitor struct {
	catacomb catacomb.Catacomb
	service  api.Service
}

func (m *monitor) addToField(ctx context.Context) error {
	disks, err := m.service.WatchDisks(ctx) // want `never stopped`
	if err != nil {
		return err
	}
	for {
		<-disks.Changes()
	}
}
