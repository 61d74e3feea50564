#!/usr/bin/env bash
# Runs the tests of other projects, plainly and under lockcheck in turns. For each
# suite it prints the reports, and the median CPU time of both.
#
#	suites.sh DIR [PACKAGE...]
#
# DIR keeps the binaries and their output. RUNS is the number of turns, FLAGS has
# lockcheck's flags, and with SHAKE=N each suite is shaken instead.
set -euo pipefail
root=$(cd "$(dirname "$0")/../../.." && pwd)
mkdir -p "$1"
cd "$1"
dir=$PWD
shift
suites=("$@")
if [ $# = 0 ]; then
	suites=(context log/slog os/exec database/sql net/http go.etcd.io/bbolt
		k8s.io/client-go/util/workqueue k8s.io/client-go/tools/cache)
fi
read -ra flags <<<"${FLAGS:-}"

# These name a host that is not this one, or time the go command.
skip='^(TestTransport(EventTrace.*|MaxIdleConns|CheckContextDoneEarly|RejectsAlphaPort|TraceGotConnH2IdleConns)|ExampleAfterFunc_connection|TestCmdGoNoHTTPServer|TestOmitHTTP2.*)$'

go -C "$root" build -o "$dir/lockcheck" ./lockorder/cmd/lockcheck
if [ ! -e go.mod ]; then
	go mod init suites
fi
# In one call, or a later upgrade would leave an earlier suite without its sums.
wanted=()
for pkg in "${suites[@]}"; do
	case $pkg in
	go.etcd.io/*) wanted+=("$pkg@v1.5.0") ;;
	k8s.io/*) wanted+=("$pkg@v0.37.2") ;;
	esac
done
if [ ${#wanted[@]} != 0 ]; then
	go get -t "${wanted[@]}"
fi

median() { sort -n "$1" | awk '{ v[NR] = $1 } END { print v[int((NR + 1) / 2)] }'; }

# measure runs a test binary in its package's folder, and adds a line to its times.
measure() (
	cd "$(go list -f '{{.Dir}}' "$1")"
	TIMEFORMAT='%U %S'
	{ time "$2.test" -test.short -test.timeout=10m -test.skip="$skip" >"$2.out" 2>&1 || touch "$2.failed"; } 2>&1 |
		awk '{ print $1 + $2 }' >>"$2.times"
)

status=0
for pkg in "${suites[@]}"; do
	if [ -n "${SHAKE:-}" ]; then
		./lockcheck "${flags[@]}" -shake "$SHAKE" test -short -vet=off -skip "$skip" "$pkg" || status=1
		continue
	fi
	plain=$dir/${pkg##*/}.plain checked=$dir/${pkg##*/}.checked
	rm -f "$plain".* "$checked".*
	go test -c -vet=off -o "$plain.test" "$pkg"
	./lockcheck "${flags[@]}" test -c -vet=off -o "$checked.test" "$pkg"
	for _ in $(seq "${RUNS:-3}"); do
		measure "$pkg" "$plain"
		measure "$pkg" "$checked"
	done
	echo "$pkg: $(grep -c '^lockorder: ' "$checked.out") reports;" \
		"$(median "$plain.times") s plain, $(median "$checked.times") s checked"
	if [ -e "$checked.failed" ]; then
		echo "	failed: see $checked.out"
		status=1
	fi
done
exit $status
