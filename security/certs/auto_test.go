package certs

import (
	"crypto/x509"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/kserve-broker/kserve/base/must"
	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
)

// verifyMade checks what Auto returned as a client would that trusts the file.
func verifyMade(t *testing.T, disk vfs.FS, made config.PEM, now time.Time, hosts ...string) {
	t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must.Value(vfs.ReadFile(disk, filepath.Join("tls", CAFile))))
	pair := must.Value(contents{data: made.Key + made.Chain}.keyPair("", ""))
	for _, host := range append(hosts, "localhost", "127.0.0.1", "::1") {
		_, err := pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now.Add(renewBefore)})
		must.NoError(t, err)
	}
}

func TestAutoKeepsWhatStillServes(t *testing.T) {
	disk, now := vfs.NewMem(), time.Now().Truncate(time.Second)
	var last config.PEM
	for _, step := range []struct {
		name, remove   string
		wait           time.Duration
		hosts          []string
		newCA, newLeaf bool
	}{
		{name: "first", hosts: []string{"kafka", "10.0.0.1"}, newCA: true, newLeaf: true},
		{name: "spelled otherwise", hosts: []string{"10.0.0.1", "KAFKA", "localhost", "[::1]"}},
		{name: "another host", hosts: []string{"kafka", "10.0.0.2"}, newLeaf: true},
		{name: "no hosts", newLeaf: true},
		{name: "the clients' file is gone", remove: CAFile},
		{name: "just time enough", wait: serverLife - renewBefore},
		{name: "too little time", wait: time.Second, newLeaf: true},
		{name: "the clock was ahead", wait: -2 * backdate, newLeaf: true},
		{name: "the CA is gone", remove: caKeyFile, newCA: true, newLeaf: true},
		{name: "the CA is old", wait: caLife, newCA: true, newLeaf: true},
	} {
		now = now.Add(step.wait)
		if step.remove != "" {
			must.NoError(t, disk.Remove(filepath.Join("tls", step.remove)))
		}
		made := must.Value(auto(disk, "tls", append(step.hosts, "", "0.0.0.0"), now))
		disk.PowerLoss(nil)
		verifyMade(t, disk, made, now, step.hosts...)
		if newCA, newLeaf := made.Trusted != last.Trusted, made.Chain != last.Chain; newCA != step.newCA || newLeaf != step.newLeaf {
			t.Errorf("%s: a new CA: %t, a new certificate: %t", step.name, newCA, newLeaf)
		}
		last = made
	}
}

func TestAutoRecoversFromEachFailure(t *testing.T) {
	for failAt, reached := 0, true; reached; failAt++ {
		disk, seen := vfs.NewMem(), 0
		disk.Intercept(func(vfs.Op, string) error {
			seen++
			if seen > failAt {
				return errors.New("the disk failed")
			}
			return nil
		})
		_, err := Auto(disk, "tls", nil)
		reached = err != nil
		disk.Intercept(nil)
		disk.PowerLoss(nil)
		verifyMade(t, disk, must.Value(Auto(disk, "tls", nil)), time.Now())
	}
}

func TestAutoLeavesADamagedCAAlone(t *testing.T) {
	disk := vfs.NewMem()
	must.Value(Auto(disk, "tls", nil))
	must.NoError(t, vfs.WriteAtomic(disk, filepath.Join("tls", caKeyFile), []byte("damaged")))
	_, err := Auto(disk, "tls", nil)
	wantError(t, "damaged", err, "delete it to start afresh")
}
