//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb"
	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/dependency"
	"github.com/sexton/sexton/examples/provisioner/internal/cloud"
	"github.com/sexton/sexton/examples/provisioner/internal/fleet"
)

// A machine can use up its attempts before the provider's own check sees the outage.
func TestConvergeDoesNotGiveUpOnAMachineForAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := make(chan error, 2)
		failures <- cloud.ErrOutage
		failures <- cloud.ErrDown
		start := func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (*provisioner, error) {
			machines := dependency.NewSet(dependency.SetConfig[string, fleet.Command, cloud.Machine]{
				Attempts: 1,
				Start: func(context.Context, *catacomb.Catacomb, string, fleet.Command) (cloud.Machine, error) {
					return cloud.Machine{}, <-failures
				},
			})
			if err := c.Add(machines); err != nil {
				return nil, err
			}
			return &provisioner{machines: machines}, machines.Put("web-0", nil)
		}
		manifolds := []dependency.AnyManifold{dependency.Manifold[*provisioner]{Key: provisionerKey, Start: start}}
		assert.ErrorIs(t, withEngine(catacombtest.Context(t), manifolds, nil, converge), cloud.ErrDown)
	})
}

func TestPageAndProbeStayUpThroughAStuckShutdown(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ctx, signal := context.WithCancel(catacombtest.Context(t))
	defer signal()
	stuck, release, result := make(chan struct{}), make(chan struct{}), make(chan error)
	slow := dependency.Manifold[int]{Key: "slow", Start: func(_ context.Context, c *catacomb.Catacomb, _ dependency.Inputs) (int, error) {
		defer signal()
		return 0, c.Defer("flush", func(context.Context) error {
			close(stuck)
			<-release
			return nil
		})
	}}
	go func() { result <- withEngine(ctx, []dependency.AnyManifold{slow}, l, nil) }()
	defer func() {
		close(release)
		assert.NoError(t, <-result)
	}()

	<-stuck
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: waitLimit}
	for path, want := range map[string]string{"/?format=text": "slow [stopping]", "/healthz": "ok"} {
		response, err := client.Get("http://" + l.Addr().String() + path)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		require.NoError(t, errors.Join(err, response.Body.Close()))
		assert.Equal(t, http.StatusOK, response.StatusCode, path)
		assert.Contains(t, string(body), want)
	}
}

func TestSignalIsACleanEndOnlyForACommandThatRunsIndefinitely(t *testing.T) {
	signalled, cancel := context.WithCancel(catacombtest.Context(t))
	cancel()
	stuck := errors.Join(cloud.ErrDown, &catacomb.StuckError{})
	assert.NoError(t, exitError(signalled, cloud.ErrDown, false))
	assert.Same(t, stuck, exitError(signalled, stuck, false))
	assert.Same(t, cloud.ErrDown, exitError(t.Context(), cloud.ErrDown, false))
	assert.ErrorContains(t, exitError(signalled, context.Canceled, true), "interrupted")
	assert.NoError(t, exitError(signalled, nil, true))
}
