package rig

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

// subnet is reserved for documentation. It exists only in the cluster's namespaces, which have no
// link to the machine's own network.
const subnet = "192.0.2."

// A host is a network namespace with one link, to the bridge in the cluster's hub.
type host struct {
	namespace string
	ip        string
	ports     int // how many are given out
}

// SpreadOverHosts gives each node a network namespace, joined to the others by a bridge in one more
// namespace, from which DialContext connects. Close removes them all.
func (c *Cluster) SpreadOverHosts() (err error) {
	if err := needRoot("making network namespaces"); err != nil {
		return err
	}
	c.hub, err = c.addNamespace("hub")
	if err != nil {
		return err
	}
	if err := configureLinks(c.hub, "link add hub type bridge", "address add "+subnet+"254/24 dev hub", "link set hub up"); err != nil {
		return err
	}
	for _, n := range c.Nodes {
		name := fmt.Sprint("node", n.ID)
		n.host = &host{ip: fmt.Sprint(subnet, n.ID)}
		n.host.namespace, err = c.addNamespace(name)
		if err != nil {
			return err
		}
		if err := configureLinks(c.hub,
			"link add "+name+" type veth peer name eth0 netns "+n.host.namespace,
			"link set "+name+" master hub up"); err != nil {
			return err
		}
		if err := configureLinks(n.host.namespace, "address add "+n.host.ip+"/24 dev eth0", "link set eth0 up", "link set lo up"); err != nil {
			return err
		}
	}
	return nil
}

// Isolate silently drops all packets between the node and the other nodes. Clients still reach it.
func (c *Cluster) Isolate(isolated *Node) error {
	for _, n := range c.Nodes {
		if n == isolated {
			continue
		}
		if err := n.host.dropFrom(isolated.host); err != nil {
			return err
		}
		if err := isolated.host.dropFrom(n.host); err != nil {
			return err
		}
	}
	return nil
}

// Heal undoes Isolate.
func (c *Cluster) Heal() error {
	for _, n := range c.Nodes {
		if err := n.host.filter("delete table ip partition"); err != nil {
			return err
		}
	}
	return nil
}

// dropFrom drops packets as they arrive: one dropped on its way out would be an error to its sender.
func (h *host) dropFrom(sender *host) error {
	return h.filter("add table ip partition",
		"add chain ip partition input { type filter hook input priority 0; }",
		"add rule ip partition input ip saddr "+sender.ip+" drop")
}

func (h *host) filter(commands ...string) error {
	return administer(inNamespace(h.namespace, "nft", strings.Join(commands, "; "))...)
}

// addNamespace takes its name from the cluster's directory, which makes it unique.
func (c *Cluster) addNamespace(suffix string) (string, error) {
	name := filepath.Base(c.Dir) + "-" + suffix
	if err := administer("ip", "netns", "add", name); err != nil {
		return "", err
	}
	c.releases = append(c.releases, func() error { return administer("ip", "netns", "delete", name) })
	return name, nil
}

func configureLinks(namespace string, commands ...string) error {
	for _, command := range commands {
		if err := administer(append([]string{"ip", "-netns", namespace}, strings.Fields(command)...)...); err != nil {
			return err
		}
	}
	return nil
}

// inNamespace prefixes a command line. The program replaces ip, so signals reach it.
func inNamespace(namespace string, line ...string) []string {
	return append([]string{"ip", "netns", "exec", namespace}, line...)
}

// administer runs a system tool, also after the test's context has ended.
func administer(line ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	_, err := Run(ctx, exec.Command(line[0], line[1:]...))
	return err
}

func needRoot(purpose string) error {
	if runtime.GOOS != "linux" || os.Geteuid() != 0 {
		return fmt.Errorf("%s needs root on Linux: run the test as root, or leave it out with -skip", purpose)
	}
	return nil
}
