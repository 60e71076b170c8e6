package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// A stage is the servers that one run of one suite talks to.
type stage struct {
	suite
	options
	cluster *rig.Cluster // nil until startBrokers
	aside   *rig.Cluster // holds further ports, and servers that are not brokers
}

func (st *stage) startBrokers(ctx context.Context, l layout) (err error) {
	st.cluster, err = st.broker.prepare(ctx, l)
	if err != nil {
		return err
	}
	if err := st.cluster.Start(ctx); err != nil {
		return fmt.Errorf("%w\n%s", err, st.cluster.Logs())
	}
	client, err := kgo.NewClient(kgo.SeedBrokers(st.cluster.Addrs()...))
	if err != nil {
		return err
	}
	defer client.Close()
	for _, user := range l.users { // a request may name a user only once
		user.Iterations = 4096
		altered, err := kadm.NewClient(client).AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{user})
		if err := errors.Join(err, altered.Error()); err != nil {
			return fmt.Errorf("adding the user %s: %w", user.User, err)
		}
	}
	return nil
}

// startToxiproxy returns the address of its API, which it binds once the file's proxies are open.
func (st *stage) startToxiproxy(ctx context.Context, file string) (string, error) {
	addrs, err := st.aside.ReservePorts(1)
	if err != nil {
		return "", err
	}
	host, port, err := net.SplitHostPort(addrs[0])
	if err != nil {
		return "", err
	}
	n := st.aside.AddNode()
	n.Command = []string{filepath.Join(st.scratch(), toolBinary), "-host", host, "-port", port, "-config", file}
	if err := n.Start(); err != nil {
		return "", err
	}
	return addrs[0], rig.Await(ctx, func() error {
		conn, err := st.aside.DialContext(ctx, "tcp", addrs[0])
		if err != nil {
			return fmt.Errorf("toxiproxy: %w", err)
		}
		return conn.Close()
	})
}

// close ends the servers, and leaves the brokers' logs in dir. A broker that died is an error.
func (st *stage) close(dir string) error {
	var errs []error
	if st.cluster != nil {
		for _, n := range st.cluster.Nodes {
			log, err := n.Log()
			errs = append(errs, err, n.Exited(), os.WriteFile(filepath.Join(dir, fmt.Sprintf("broker%d.log", n.ID)), []byte(log), 0o600))
		}
		errs = append(errs, st.cluster.Close())
	}
	return errors.Join(append(errs, st.aside.Close())...)
}
