package fleet

import (
	"fmt"

	"github.com/kserve-broker/kserve/console"
)

func (f *Fleet) startConsole(o Options) error {
	if o.HTTPAddr == "" {
		return nil
	}
	l, err := o.Network.Listen(o.HTTPAddr)
	if err != nil {
		return fmt.Errorf("the console cannot bind: %w: choose another address with --http, or --http off", err)
	}
	f.httpAddr, f.console = l.Addr().String(), console.Serve(l, f, f.logger)
	return nil
}

// HTTPToken returns what the console's API requires, or "" if it is open.
func (f *Fleet) HTTPToken() string { return "" }
