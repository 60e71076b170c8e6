// Package control holds the commands that act on a running kserve through its HTTP API: fault, reset, trace, advertise and
// ready. Before a command acts, it confirms that the server at the HTTP address belongs to the cluster that the user means.
package control

// Commands act on a running kserve through its HTTP API.
type Commands struct {
	Fault faultCommands `cmd:"" help:"Make a running kserve fail, and heal it."`
	Reset resetCommand  `cmd:"" help:"Return a running kserve to its seed."`
	Trace traceCommand  `cmd:"" help:"Show the requests to a running kserve as they are answered."`

	Advertise advertiseCommand `cmd:"" help:"Set the address that a running kserve gives its clients."`
	Ready     readyCommand     `cmd:"" help:"Check that a running kserve can serve clients."`
}
