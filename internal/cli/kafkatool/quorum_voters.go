package kafkatool

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/vfs"
	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/cli/serveflags"
	"github.com/kserve-broker/kserve/internal/node/datadir"
)

// addController gives a vote to the running controller whose settings are in the file of --command-config.
func addController(l *call) error {
	if l.clientFile == "" {
		return errors.New("add-controller needs the new controller's own properties file as --command-config")
	}
	node, _, err := (&serveflags.Flags{Config: &l.clientFile}).Settings(os.Environ())
	if err != nil {
		return err
	}
	l.fileIsANodes = true
	own := node.QuorumAdvertised
	if own.Host == "" {
		return fmt.Errorf("%s describes no controller that other nodes can reach: "+
			"give it the role controller, a controller listener and controller.quorum.bootstrap.servers", l.clientFile)
	}
	dir, err := datadir.ReadIdentity(vfs.OS(), node.DataDir)
	if err != nil {
		return err
	}
	if dir.ClusterID == "" {
		return fmt.Errorf("no node has joined a cluster from %s: start the controller first, and run this on its host", node.DataDir)
	}
	own.Name = node.QuorumListenerName()
	what := fmt.Sprintf("controller %d with directory id %s and endpoints: %s", node.ID, uuidText(dir.DirectoryID), own)
	if l.isOn("dry-run") {
		_, err := fmt.Fprintln(l.Out, "DRY RUN of adding", what)
		return err
	}
	req := kmsg.NewPtrAddRaftVoterRequest()
	req.ClusterID, req.VoterID, req.VoterDirectoryID = &dir.ClusterID, int32(node.ID), dir.DirectoryID
	req.Listeners = []kmsg.AddRaftVoterRequestListener{{Name: own.Name, Host: own.Host, Port: uint16(own.Port)}}
	return l.run(func(ctx context.Context, s *cli.Session) error {
		resp, err := req.RequestWith(ctx, s.Client)
		if err != nil {
			return err
		}
		return report(s, resp.ErrorCode, resp.ErrorMessage, "Added "+what)
	})
}

// removeController takes a vote away, and with --unregister also the registration.
func removeController(l *call, id int32, directory string) error {
	raw, err := base64.RawURLEncoding.DecodeString(directory)
	req := kmsg.NewPtrRemoveRaftVoterRequest()
	if id < 0 || err != nil || len(raw) != len(req.VoterDirectoryID) {
		return errors.New("remove-controller needs --controller-id and --controller-directory-id, as describe --status shows them")
	}
	req.VoterID, req.VoterDirectoryID = id, [16]byte(raw)
	what := fmt.Sprintf("KRaft controller %d with directory id %s", id, uuidText(req.VoterDirectoryID))
	if l.isOn("dry-run") {
		_, err := fmt.Fprintln(l.Out, "DRY RUN of removing", what)
		return err
	}
	return l.run(func(ctx context.Context, s *cli.Session) error {
		resp, err := req.RequestWith(ctx, s.Client)
		if err != nil {
			return err
		}
		err = report(s, resp.ErrorCode, resp.ErrorMessage, "Removed "+what)
		if err != nil || !l.isOn("unregister") {
			return err
		}
		return unregisterController(ctx, s, id, fmt.Sprint("Unregistered KRaft controller ", id))
	})
}

func unregisterController(ctx context.Context, s *cli.Session, id int32, done string) error {
	resp, err := (&kmsg.UnregisterControllerRequest{ControllerID: id}).RequestWith(ctx, s.Client)
	if err != nil {
		return err
	}
	return report(s, resp.ErrorCode, resp.ErrorMessage, done)
}

// report prints that a request is done, or returns the cluster's reason for refusing it.
func report(s *cli.Session, code int16, message *string, done string) error {
	refusal := kerr.TypedErrorForCode(code)
	switch {
	case refusal == nil:
		_, err := fmt.Fprintln(s.Out, done)
		return err
	case message == nil:
		return refusal
	}
	return fmt.Errorf("%s: %s", refusal.Message, visible.Line(*message))
}
