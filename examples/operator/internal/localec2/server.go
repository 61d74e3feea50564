// Package localec2 runs an EC2 on loopback, for the demo and the tests. It is moto,
// behind a proxy that enforces the rules of EC2's that moto lacks, and that can
// throttle, lag and lose answers.
package localec2

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"

	"github.com/sexton/sexton/examples/operator/internal/api"
	"github.com/sexton/sexton/examples/operator/internal/cloud"
	"github.com/sexton/sexton/internal/controlplane"
	"github.com/sexton/sexton/retry"
)

// ErrNotInstalled says that moto was not found, and how to get it.
var ErrNotInstalled = errors.New(`moto is not installed. Run

	micromamba create -y -p ~/.cache/sexton/moto-5.1.22 --override-channels -c conda-forge moto=5.1.22
	export TEST_ASSET_MOTO=~/.cache/sexton/moto-5.1.22/bin/moto_server

or put moto_server on PATH`)

// Find returns the path of moto's server.
func Find() (string, error) {
	path, err := exec.LookPath(cmp.Or(os.Getenv("TEST_ASSET_MOTO"), "moto_server"))
	if err != nil {
		return "", fmt.Errorf("%w (%w)", ErrNotInstalled, err)
	}
	return path, nil
}

// A Server is a running EC2.
type Server struct {
	*Proxy

	URL   string      // where calls are counted, and meet the faults
	Admin *ec2.Client // meets none, as for someone at the console
	Spec  api.Spec    // one that can be launched

	moto    *controlplane.Process
	servers []*httptest.Server
}

// Start starts a server that logs to a file in dir, and lasts until [Server.Close].
func Start(ctx context.Context, dir string) (*Server, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	ports, err := controlplane.FreePorts(1)
	if err != nil {
		return nil, err
	}
	const imageID = "ami-0123456789abcdef0"
	images := filepath.Join(dir, "images.json") // moto's own thousand take seconds to load
	if err := os.WriteFile(images, fmt.Appendf(nil, `[{"ami_id": %q, "owner_id": "123456789012", "name": "local"}]`, imageID), 0o600); err != nil {
		return nil, err
	}
	cmd := exec.Command(program, "-H", "127.0.0.1", "-p", ports[0])
	cmd.Env = []string{"AWS_EC2_METADATA_DISABLED=true", "MOTO_AMIS_PATH=" + images, "PATH=" + os.Getenv("PATH")}
	moto, err := controlplane.StartProcess(cmd, filepath.Join(dir, "moto.log"))
	if err != nil {
		return nil, err
	}

	p := newProxy("http://127.0.0.1:" + ports[0])
	faulty, direct := httptest.NewServer(p.handler(true)), httptest.NewServer(p.handler(false))
	s := &Server{Proxy: p, URL: faulty.URL, Admin: cloud.LocalClient(direct.URL), moto: moto, servers: []*httptest.Server{faulty, direct}}
	s.Spec = api.Spec{ImageID: imageID, InstanceType: "t3.micro"}
	wait := retry.Wait{Backoff: retry.Backoff{Max: 500 * time.Millisecond}, Timeout: 5 * time.Minute}
	if err := retry.Until(ctx, "moto", wait, s.findSubnet); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Server) findSubnet(ctx context.Context) (bool, string, error) {
	select {
	case <-s.moto.Dead():
		return false, "", retry.Permanent(errors.New("it has exited"))
	default:
	}
	out, err := s.Admin.DescribeSubnets(ctx, nil)
	if err != nil {
		return false, "", err
	}
	s.Spec.SubnetID = *out.Subnets[0].SubnetId
	return true, "", nil
}

// Close stops the server. It returns an error if moto had ended by itself.
func (s *Server) Close() error {
	s.moto.Kill()
	for _, server := range s.servers {
		server.Close()
	}
	return s.moto.Wait()
}
