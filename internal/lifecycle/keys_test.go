package lifecycle_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sexton/sexton/internal/lifecycle"
)

func TestAKeyIsNamedAsFmtWouldButNoPointerIsFollowed(t *testing.T) {
	secret := &struct{ password string }{"hunter2"}
	for key, name := range map[any]string{
		"web":                 "web",
		"":                    `""`,
		-7:                    "-7",
		time.Minute:           "1m0s",
		struct{ a, b int }{}:  "{0 0}",
		&url.URL{Path: "/v1"}: "/v1",
		(*url.URL)(nil):       "<nil>",
		secret:                fmt.Sprintf("%p", secret),
	} {
		assert.Equal(t, name, lifecycle.KeyName(key))
	}
}
