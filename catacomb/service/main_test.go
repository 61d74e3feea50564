package service_test

import (
	"testing"

	"github.com/sexton/sexton/catacomb/catacombtest"
)

func TestMain(m *testing.M) { catacombtest.Main(m) }
