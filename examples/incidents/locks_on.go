//go:build !lockorder_off

package main

const locksAreChecked = true
