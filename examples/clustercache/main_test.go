//go:build unix

package main

import (
	"os"
	"testing"

	"github.com/sexton/sexton/catacomb/catacombtest"
	"github.com/sexton/sexton/lockorder/lockordertest"
)

// asProgram, in the environment, makes the test binary run as clustercache.
const asProgram = "CLUSTERCACHE_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	catacombtest.Main(m)
}

// TestOnRealServers has the others as subtests, so that they can run in parallel
// under one lock check and on one control plane. The slowest come first.
func TestOnRealServers(t *testing.T) {
	lockordertest.Check(t)
	env := newTestEnv(t)
	for _, test := range []struct {
		name string
		run  func(*testing.T, *testEnv)
	}{
		{"Outages", testOutages},
		{"AnOIDCLoginIsUsedAndRefreshed", testOIDC},
		{"TheDemoShowsAnOutageAndARecovery", testDemo},
		{"AStandbyTakesOverFromAKilledLeader", testFailover},
		{"InvalidationsDuringWritesLeaveNothingBehind", testInvalidations},
		{"RefusedCredentialsBackOffWithoutGrowth", testRefusedCredentials},
		{"AForbiddenWatchIsNeverFresh", testForbidden},
		{"WorkStopsBeforeTheLeaseIsReleased", testLeaseOrder},
		{"ANewConfigInvalidatesOnlyWhatItChanges", testReload},
		{"ANewLeaseInTheConfigIsFollowed", testLeaseReload},
		{"AResourceThatIsNotServedIsNamed", testNotServed},
		{"RoutesServeObjectsAndRefuseBadRequests", testRoutes},
		{"FromStreamDeliversARealWatchAndStopsIt", testFromStream},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			test.run(t, env)
		})
	}
}
