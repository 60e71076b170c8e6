// Package seaweed runs SeaweedFS on loopback, as a real S3 server. It takes the program weed from PATH, or
// else installs conda-forge's build into the user's cache, for which it needs micromamba.
package seaweed

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// What a server has from its start.
const (
	Bucket    = "kserve"
	AccessKey = "tester"
	SecretKey = "known-to-the-tests"
)

var program = sync.OnceValues(func() (string, error) {
	if path, err := exec.LookPath("weed"); err == nil {
		return path, nil
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	home := filepath.Join(cache, "kserve", "seaweedfs")
	path := filepath.Join(home, "bin", "weed")
	if _, err = os.Stat(path); err != nil {
		_, err = rig.Run(context.Background(), exec.Command("micromamba", "create", "-y", "-p", home, "-c", "conda-forge", "seaweedfs=4.18"))
	}
	return path, err
})

// A Server is one process with an empty bucket.
type Server struct {
	*rig.Node
	// Endpoint is http://HOST:PORT.
	Endpoint string
	Client   *minio.Client
	cluster  *rig.Cluster
	ports    []string
}

// Start returns a server that ends with the test.
func Start(t testing.TB) *Server {
	t.Helper()
	s, err := Run(rig.Context(t))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Run returns a server that the caller closes.
func Run(ctx context.Context) (*Server, error) {
	c, err := rig.NewCluster()
	if err != nil {
		return nil, err
	}
	s := &Server{Node: c.AddNode(), cluster: c}
	if err = s.prepare(); err == nil {
		err = s.Start()
	}
	if err == nil {
		err = s.AwaitReady(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%w\n%s", err, c.Logs()), c.Close())
	}
	return s, nil
}

func (s *Server) prepare() error {
	weed, err := program()
	if err != nil {
		return err
	}
	identities := filepath.Join(s.cluster.Dir, "s3.json")
	s.Command = []string{
		weed, "server", "-dir=" + s.cluster.Dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=30000",
		"-volume.max=32", "-volume.preStopSeconds=0", "-s3", "-s3.config=" + identities, "-s3.port.iceberg=0",
		"-filer.localSocket=" + filepath.Join(s.cluster.Dir, "filer.sock"), "-s3.localSocket=" + filepath.Join(s.cluster.Dir, "s3.sock"),
	}
	flags := strings.Fields("s3.port s3.port.grpc master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc")
	addrs, err := s.cluster.ReservePorts(len(flags))
	if err != nil {
		return err
	}
	for i, flag := range flags {
		_, port, _ := net.SplitHostPort(addrs[i]) // the rig wrote it
		s.Command, s.ports = append(s.Command, "-"+flag+"="+port), append(s.ports, port)
	}
	s.Endpoint = "http://" + addrs[0]
	s.Client, err = minio.New(addrs[0], &minio.Options{Creds: credentials.NewStaticV4(AccessKey, SecretKey, ""), Region: "us-east-1", MaxRetries: 1})
	if err != nil {
		return err
	}
	return os.WriteFile(identities, fmt.Appendf(nil,
		`{"identities":[{"name":"tester","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, AccessKey, SecretKey), 0o600)
}

// AwaitReady waits until the bucket takes objects. Soon after its start, the server takes one and then
// holds the next for some 20 s, until it has made its volumes.
func (s *Server) AwaitReady(ctx context.Context) error {
	return rig.Await(ctx, func() error {
		if exists, _ := s.Client.BucketExists(ctx, Bucket); !exists {
			if err := s.Client.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{}); err != nil {
				return errors.Join(err, s.Exited())
			}
		}
		const size = 64 << 10 // large enough to need a volume
		for range 3 {
			if _, err := s.Client.PutObject(ctx, Bucket, "probe", strings.NewReader(strings.Repeat("x", size)), size, minio.PutObjectOptions{}); err != nil {
				return err
			}
			time.Sleep(500 * time.Millisecond)
		}
		return s.Client.RemoveObject(ctx, Bucket, "probe", minio.RemoveObjectOptions{})
	})
}

// Env returns the variables, as NAME=VALUE, with which an S3 client finds the server and logs in.
func (s *Server) Env() []string {
	return []string{"AWS_ENDPOINT_URL=" + s.Endpoint, "AWS_ACCESS_KEY_ID=" + AccessKey, "AWS_SECRET_ACCESS_KEY=" + SecretKey}
}

// Admit has a cluster's nodes start with Env.
func (s *Server) Admit(c *rig.Cluster) {
	for _, n := range c.Nodes {
		n.Command = append(append([]string{"env"}, s.Env()...), n.Command...)
	}
}

// Objects lists what the bucket holds.
func (s *Server) Objects(ctx context.Context) (objects []minio.ObjectInfo, _ error) {
	for o := range s.Client.ListObjectsIter(ctx, Bucket, minio.ListObjectsOptions{Recursive: true}) {
		if o.Err != nil {
			return nil, o.Err
		}
		objects = append(objects, o)
	}
	return objects, ctx.Err()
}

// Close ends the server and removes its data.
func (s *Server) Close() error {
	s.Kill()
	var err error
	for _, port := range s.ports {
		sockets, _ := filepath.Glob("/tmp/seaweedfs-*-" + port + ".sock") // which no flag moves
		for _, socket := range sockets {
			err = errors.Join(err, os.Remove(socket))
		}
	}
	return errors.Join(err, s.cluster.Close())
}
