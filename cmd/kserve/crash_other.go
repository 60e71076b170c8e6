//go:build !unix

package main

// abortOnCrash does nothing here, as there is no SIGABRT. A crash keeps Go's own exit code.
func abortOnCrash() {}
