package fleet

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/console"
	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/vfs"
)

// startConsole takes the console's port. It answers from [Fleet.openConsole] on.
func (f *Fleet) startConsole(o Options) error {
	if o.HTTPAddr == "" {
		return nil
	}
	l, err := o.Network.Listen(o.HTTPAddr)
	if err != nil {
		return fmt.Errorf("the console cannot bind: %w: choose another address with --http, or --http off", err)
	}
	f.httpAddr, f.console = l.Addr().String(), console.New(l, f, f.logger)
	return nil
}

// openConsole needs the data directory to be locked, as the token may be kept there.
func (f *Fleet) openConsole(o Options) (err error) {
	if f.console == nil {
		return nil
	}
	switch {
	case o.HTTPToken != "":
		if f.opts.HTTPToken, err = console.ParseToken(o.HTTPToken); err != nil {
			return fmt.Errorf("--http-token: %w", err)
		}
	case !console.IsLoopback(f.httpAddr) || asksWhoClientsAre(o.Config):
		path := filepath.Join(o.Config.DataDir, console.TokenFile)
		if f.opts.HTTPToken, err = keepToken(o.FS, path); err != nil {
			return fmt.Errorf("the HTTP token in %s: %w: remove that file to have a new one made, or give --http-token", path, err)
		}
		f.logger.Info("the HTTP API needs a token", "file", path)
	}
	bound, _, _ := net.SplitHostPort(o.HTTPAddr) // it has been listened on
	guard := console.Guard{Token: f.opts.HTTPToken, Hosts: []string{bound}}
	for _, l := range slices.Concat(o.Config.Listeners, o.Config.Advertised) {
		guard.Hosts = append(guard.Hosts, l.Host)
	}
	f.console.Serve(guard)
	return nil
}

// asksWhoClientsAre reports whether some listener keeps strangers out, whom the console must then
// not let in.
func asksWhoClientsAre(c *config.Node) bool {
	for _, p := range c.Security.Protocols {
		if p.SASL || p.Proves {
			return true
		}
	}
	return false
}

// keepToken returns the token in a file, which it first makes if there is none.
func keepToken(disk vfs.FS, path string) (string, error) {
	kept, err := vfs.ReadFile(disk, path)
	if errors.Is(err, fs.ErrNotExist) {
		token := rand.Text()
		return token, vfs.WriteAtomic(disk, path, []byte(token+"\n"))
	}
	if err != nil {
		return "", err
	}
	return console.ParseToken(string(kept))
}

// HTTPToken returns what the console's API requires, or "" if it is open or there is no console.
func (f *Fleet) HTTPToken() string {
	if f.console == nil {
		return ""
	}
	return f.opts.HTTPToken
}

// Started returns nil from the time that the fleet was first able to serve until it stops.
func (f *Fleet) Started() error {
	if err := f.Err(); err != nil || isClosed(f.ready) {
		return err
	}
	return errStarting
}
