package fleet

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/security/certs"
)

// tlsDir is where, in the data directory, the local CA and its certificate are kept.
const tlsDir = "tls"

// makeCertificate gives all nodes one certificate, for every name by which a broker is reached.
func (f *Fleet) makeCertificate(disk vfs.FS, root string) error {
	var hosts []string
	if name, err := os.Hostname(); err == nil {
		hosts = append(hosts, name)
	}
	for _, n := range f.nodes {
		for _, l := range slices.Concat(n.config.Listeners, n.config.Advertised) {
			if ip, err := netip.ParseAddr(l.Host); l.Host != "" && (err != nil || !ip.IsUnspecified()) {
				hosts = append(hosts, l.Host)
			}
		}
	}
	slices.Sort(hosts)
	dir := filepath.Join(root, tlsDir)
	made, err := certs.Auto(disk, dir, slices.Compact(hosts))
	if err != nil {
		return fmt.Errorf("--tls auto: %w", err)
	}
	for _, n := range f.nodes {
		n.config.Security.AutoPEM = made
	}
	f.caFile = filepath.Join(dir, certs.CAFile)
	return nil
}

// CAFile returns the file that clients are to trust if the certificate is automatic, or else "".
func (f *Fleet) CAFile() string { return f.caFile }
