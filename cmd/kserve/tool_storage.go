package main

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/datadir"
	"github.com/kserve-broker/kserve/internal/vfs"
)

// storageTool is kafka-storage. A data directory needs no formatting, so all that format does is
// to give it the id of the cluster that will start from it.
func storageTool(l *cli.ToolLine) error {
	const usage = "random-uuid | format --cluster-id ID --config FILE [--ignore-formatted]"
	var (
		id         = l.String("cluster-id", "", "The id of the cluster.")
		file       = l.String("config", "", "The broker's properties file. KAFKA_* variables win over it.")
		ignore     = l.Bool("ignore-formatted", false, "Succeed if the directory belongs to a cluster already.")
		standalone = l.Bool("standalone", false, "Check that this node is the only voter.")
		scram      = l.Repeated("Not supported: set sasl.user.NAME=PASSWORD instead.", "add-scram", "S")
	)
	l.Alias("cluster-id", "t")
	l.Alias("config", "c")
	l.Alias("ignore-formatted", "g")
	l.Alias("standalone", "s")
	switch err := l.Read(usage, 1); {
	case err != nil:
		return err
	case strings.Join(l.Words, "") == "random-uuid" && l.NFlag() == 0:
		_, err := fmt.Fprintln(l.Out, randomUUID())
		return err
	case strings.Join(l.Words, "") != "format" || *id == "" || *file == "":
		return errors.New("the commands here are " + usage)
	case len(*scram) > 0:
		return errors.New("--add-scram is not supported: give the broker the setting sasl.user.NAME=PASSWORD, or add the user with kafka-configs once it runs")
	}
	// An image's scripts name a file that Confluent's would have written from the variables.
	if _, err := os.Stat(*file); errors.Is(err, fs.ErrNotExist) && inContainer(os.Environ()) {
		file = nil
	}
	node, _, err := (&serveCommand{Config: file}).settings(os.Environ())
	if err != nil {
		return err
	}
	if *standalone && len(node.Voters) > 1 {
		return errors.New("--standalone does not go with several controller.quorum.voters: drop it")
	}
	switch err = datadir.Preset(vfs.OS(), node.DataDir, *id); {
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
		if text := base64.RawURLEncoding.EncodeToString(id[:]); text[0] != '-' {
			return text
		}
	}
}
