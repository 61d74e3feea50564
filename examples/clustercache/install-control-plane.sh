#!/bin/sh
# Installs kube-apiserver and etcd in DIR/bin, for the tests and the demo.
# What is there already, at the right version, is left alone.
#
# Both come from conda-forge. Its etcd is too old to serve streaming lists, so
# client-go falls back to plain ones; with --build-etcd, a current etcd is built
# from source instead, which takes a few minutes.
set -eu

kubernetes=1.34.3
packaged_etcd=3.4.16
built_etcd=3.7.4

fail() {
	echo "install-control-plane.sh: $*" >&2
	exit 1
}

# has PROGRAM VERSION
has() {
	"$dir/bin/$1" --version 2>/dev/null | head -n 1 | grep -qF "$2"
}

# fetch PROGRAM PACKAGE takes one program from a package, and leaves the rest.
fetch() {
	command -v micromamba >/dev/null ||
		fail "micromamba is not on PATH. Install it, or put your own kube-apiserver and etcd in a directory and set KUBEBUILDER_ASSETS to it."
	micromamba create --quiet --yes --no-deps --override-channels -c conda-forge -p "$scratch/$1" "$2" >&2
	cp "$scratch/$1/bin/$1" "$scratch/new"
	mv -f "$scratch/new" "$dir/bin/$1"
}

build_etcd() (
	command -v go >/dev/null || fail "--build-etcd needs go on PATH"
	cd "$scratch"
	export GOWORK=off
	go mod init etcd
	go get -tool "go.etcd.io/etcd/server/v3@v$built_etcd"
	go build -o new go.etcd.io/etcd/server/v3
	mv -f new "$dir/bin/etcd"
)

build=false
if [ "${1-}" = --build-etcd ]; then
	build=true
	shift
fi
case "$#:${1-}" in
1:[!-]*) ;;
*) fail "usage: install-control-plane.sh [--build-etcd] DIR" ;;
esac

mkdir -p "$1/bin"
dir=$(CDPATH='' cd "$1" && pwd)
scratch=$(mktemp -d "$dir/scratch.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 1' INT TERM

has kube-apiserver "$kubernetes" || fetch kube-apiserver "kubernetes-server=$kubernetes"
if has etcd "$built_etcd"; then
	:
elif $build; then
	build_etcd
else
	has etcd "$packaged_etcd" || fetch etcd "etcd=$packaged_etcd"
fi
for program in kube-apiserver etcd; do
	"$dir/bin/$program" --version >/dev/null || fail "$dir/bin/$program does not run on this machine"
done

printf "export KUBEBUILDER_ASSETS='%s'\n" "$(printf %s "$dir/bin" | sed "s/'/'\\\\''/g")"
