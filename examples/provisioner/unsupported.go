//go:build !linux && !darwin

package main

import (
	"fmt"
	"os"
)

func main() {
	fmt.Fprintln(os.Stderr, "provisioner: this example runs on Linux and macOS")
	os.Exit(1)
}
