package nofixes

import (
	life "example.com/sexton/catacomb"
	"lib"
	"standin/context"
)

func workerTypeHasAnotherName(ctx context.Context) (*server, error) {
	s := &server{late: lib.Must()} // want `left out of the plan`
	return s, life.Invoke(ctx, life.Plan{Site: &s.Catacomb})
}
