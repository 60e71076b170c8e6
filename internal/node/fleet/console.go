package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/kserve-broker/kserve/internal/web"
	"github.com/kserve-broker/kserve/internal/web/api"
	"github.com/kserve-broker/kserve/internal/web/console"
)

// startConsole binds the console's port. The console answers only after [Fleet.openConsole].
func (f *Fleet) startConsole(o Options) error {
	if o.HTTPAddr == "" {
		return nil
	}
	l, err := o.Network.Listen(o.HTTPAddr)
	if err != nil {
		return fmt.Errorf("the console cannot bind: %w: choose another address with --http, or --http off", err)
	}
	f.httpAddr, f.console = l.Addr().String(), web.New(f.limited(l, f.shares.HTTP), f.logger)
	return nil
}

// openConsole needs the data directory to be locked, as the tokens may be kept there.
func (f *Fleet) openConsole(o Options) error {
	if f.console == nil {
		return nil
	}
	apiToken, err := newToken(o, "HTTP token", web.TokenFile, o.HTTPToken)
	if err != nil {
		return err
	}
	metricsToken, err := newToken(o, "metrics token", web.MetricsTokenFile, o.MetricsToken)
	if err != nil {
		return err
	}
	exposed := !web.IsLoopback(f.httpAddr)
	f.access = &access{
		fleet: f, secured: o.Config.Security.Secured(), demanded: exposed || apiToken.given != "",
		api: apiToken, metrics: metricsToken,
	}
	if f.access.mayNeedToken() {
		if err := cmp.Or(apiToken.check(), metricsToken.check()); err != nil {
			return err
		}
	}
	if tokens := f.access.Tokens(); tokens.API != "" && tokens.API == tokens.Metrics {
		return errors.New("the metrics token is the same as the HTTP token, so it could do more than read metrics: " +
			"give another --metrics-token")
	}
	bound, _, _ := net.SplitHostPort(o.HTTPAddr) // The address is valid, because it has been listened on.
	guard := web.Guard{
		Token: apiToken.given, MetricsToken: metricsToken.given, Exposed: exposed, Security: f.access, Hosts: []string{bound},
	}
	for _, l := range slices.Concat(o.Config.Listeners, o.Config.Advertised) {
		guard.Hosts = append(guard.Hosts, l.Host)
	}
	f.console.Serve(api.New(f.console, guard, f, f.logger).AddRoutes, console.AddRoutes)
	return nil
}

// HTTPToken returns the token of the console's API, or "" if that has never needed one or there is no console.
func (f *Fleet) HTTPToken() string {
	if f.access == nil {
		return ""
	}
	return f.access.Tokens().API
}

// OutOfTouch implements [api.Process].
func (f *Fleet) OutOfTouch() error { return f.inspected.OutOfTouch() }

// Started returns nil from the time that the fleet was first able to serve until it stops.
func (f *Fleet) Started() error {
	if err := f.Err(); err != nil || isClosed(f.ready) {
		return err
	}
	return errStarting
}
