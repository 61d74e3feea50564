package main

import (
	"log"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/catacombtest"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }

func TestItFailsRecoversAndStopsInOrder(t *testing.T) {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	require.NoError(t, err)
	defer out.Close()
	stdout := os.Stdout
	os.Stdout = out
	log.SetOutput(out)
	defer func() { os.Stdout = stdout; log.SetOutput(os.Stderr) }()

	synctest.Test(t, func(*testing.T) { main() })

	got, err := os.ReadFile(out.Name())
	require.NoError(t, err)
	assert.Regexp(t, `(?s)connection refused.*connected on attempt 3\n.*to 1\n.*to 3\n.*disconnected\nstopped\n$`, string(got))
}
