package kafkatool

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
	"github.com/kserve-broker/kserve/internal/node/datadir"
	"github.com/kserve-broker/kserve/security/sasl"
)

// storageTool is kafka-storage. A data directory needs no formatting, so all that format does is
// to give it the id of the cluster that will start from it, and that cluster's first credentials, levels and voters.
func storageTool(l *call) error {
	const usage = "random-uuid | format --cluster-id ID --config FILE [--ignore-formatted] [--add-scram CREDENTIAL ...] " +
		"[--release-version RELEASE] [--feature NAME=LEVEL ...] [--standalone | --initial-controllers LIST | --no-initial-controllers]"
	var (
		id     = l.String("cluster-id", "", "The id of the cluster.")
		file   = l.String("config", "", "The broker's properties file. KAFKA_* variables win over it.")
		ignore = l.Bool("ignore-formatted", false, "Succeed if the directory belongs to a cluster already.")
		scram  = l.repeated("A credential for a new cluster, as SCRAM-SHA-512=[name=NAME,password=PASSWORD].", "add-scram", "S")
	)
	l.alias("cluster-id", "t")
	l.alias("config", "c")
	l.alias("ignore-formatted", "g")
	l.declareQuorumFlags()
	chosen := l.declareLevelFlags()
	switch err := l.read(usage, 1); {
	case err != nil:
		return err
	case strings.Join(l.words, "") == "random-uuid" && l.NFlag() == 0:
		_, err := fmt.Fprintln(l.Out, randomUUID())
		return err
	case strings.Join(l.words, "") != "format" || *id == "" || *file == "":
		return errors.New("the commands here are " + usage)
	}
	credentials, err := sasl.ParseAddScrams(*scram)
	if err != nil {
		return err
	}
	// An image's scripts name a file that Confluent's would have written from the variables.
	if _, err := os.Stat(*file); errors.Is(err, fs.ErrNotExist) && serveflags.InContainer(os.Environ()) {
		file = nil
	}
	node, _, err := (&serveflags.Flags{Config: file}).Settings(os.Environ())
	if err != nil {
		return err
	}
	controllers, err := l.initialControllers(file, node)
	if err != nil {
		return err
	}
	levels, err := chosen.levels(node.Release)
	if err != nil {
		return err
	}
	for _, c := range credentials {
		if node.HasStaticUser(c.User) {
			return fmt.Errorf("--add-scram names the user %q, whom the setting %s%[1]s would hide: keep one of the two",
				c.User, config.UserPrefix)
		}
	}
	formatting := datadir.Formatting{ClusterID: *id, Credentials: credentials, Levels: levels, InitialControllers: controllers}
	err = datadir.Preset(vfs.OS(), node.DataDir, formatting)
	switch {
	case errors.Is(err, datadir.ErrFormatted) && *ignore:
		_, err = fmt.Fprintln(l.Out, "All of the log directories are already formatted.")
	case errors.Is(err, datadir.ErrFormatted):
		err = fmt.Errorf("log directory %s is already formatted: add --ignore-formatted to keep it as it is", node.DataDir)
	case err == nil:
		_, err = fmt.Fprintf(l.Out, "Formatting metadata directory %s with cluster id %s.\n", node.DataDir, *id)
	}
	return err
}

// randomUUID is in Kafka's notation, and does not start with a dash, which would pass for a flag.
func randomUUID() string {
	for {
		var id [16]byte
		rand.Read(id[:]) // documented never to fail
		if text := uuidText(id); text[0] != '-' {
			return text
		}
	}
}
