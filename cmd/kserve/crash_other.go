//go:build !unix

package main

// abortOnCrash leaves a crash Go's own exit code, as there is no SIGABRT to end by.
func abortOnCrash() {}
