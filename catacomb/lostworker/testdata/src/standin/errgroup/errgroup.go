// Package errgroup has the signatures of golang.org/x/sync/errgroup.
package errgroup

import "standin/context"

type Group struct{}

func WithContext(ctx context.Context) (*Group, context.Context) { return new(Group), ctx }

func (*Group) Wait() error { return nil }
