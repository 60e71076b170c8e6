package main

// controlCommands act on a running kserve through its HTTP API.
type controlCommands struct{}
