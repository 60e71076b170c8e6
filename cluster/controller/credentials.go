package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

// credentialChange stores a credential or, with no upsertion, deletes one.
type credentialChange struct {
	id        metadata.CredentialID
	upsertion *kmsg.AlterUserSCRAMCredentialsRequestUpsertion
}

// alterCredentials answers once for each user. As in Kafka, a request may change only one of a
// user's credentials.
func (d *decision) alterCredentials(req *kmsg.AlterUserSCRAMCredentialsRequest) *kmsg.AlterUserSCRAMCredentialsResponse {
	var changes []credentialChange
	for _, deletion := range req.Deletions {
		changes = append(changes, credentialChange{
			id: metadata.CredentialID{User: deletion.Name, Mechanism: metadata.Scram(deletion.Mechanism)},
		})
	}
	for i, u := range req.Upsertions {
		changes = append(changes, credentialChange{
			id:        metadata.CredentialID{User: u.Name, Mechanism: metadata.Scram(u.Mechanism)},
			upsertion: &req.Upsertions[i],
		})
	}
	firsts, repeated := distinct(changes, func(c credentialChange) string { return c.id.User })
	resp := &kmsg.AlterUserSCRAMCredentialsResponse{}
	for _, c := range firsts {
		err := d.checkCredential(c)
		if err == nil && repeated[c.id.User] {
			err = errcode.New(kerr.DuplicateResource, "A request can change only one credential of a user: send one request for each.")
		}
		if err == nil {
			d.changeCredential(c)
		}
		resp.Results = append(resp.Results, kmsg.AlterUserSCRAMCredentialsResponseResult{
			User: c.id.User, ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}

func (d *decision) checkCredential(c credentialChange) error {
	_, exists := d.Credentials.Get(c.id)
	staticOn, hidden := d.nodeWithStaticUser(c.id.User)
	switch u := c.upsertion; {
	case c.id.User == "" || len(c.id.User) > metadata.MaxUserBytes:
		return errcode.New(kerr.UnacceptableCredential, "A user's name must have between 1 and %d bytes.", metadata.MaxUserBytes)
	case c.id.Mechanism != metadata.ScramSHA256 && c.id.Mechanism != metadata.ScramSHA512:
		return errcode.New(kerr.UnsupportedSaslMechanism, "The mechanism must be SCRAM-SHA-256 or SCRAM-SHA-512.")
	case hidden:
		return errcode.New(kerr.PolicyViolation, "Node %d has this user in its settings (--user or %sNAME), which would hide the change: "+
			"change the password there and restart, or first remove the user from every node's settings.", staticOn, config.UserPrefix)
	case u == nil && !exists:
		return errcode.New(kerr.ResourceNotFound, "The user has no stored credential for this mechanism.")
	case u == nil:
		return nil
	case u.Iterations < config.MinScramIterations || u.Iterations > config.MaxScramIterations:
		return errcode.New(kerr.UnacceptableCredential, "The iterations must be between %d and %d.",
			config.MinScramIterations, config.MaxScramIterations)
	case len(u.Salt) > metadata.MaxSaltBytes:
		return errcode.New(kerr.UnacceptableCredential, "A salt may have at most %d bytes.", metadata.MaxSaltBytes)
	case len(u.SaltedPassword) == 0:
		return errcode.New(kerr.UnacceptableCredential, "The salted password is empty.")
	case !exists && d.Credentials.Len() >= metadata.MaxCredentials:
		return errcode.New(kerr.PolicyViolation, "The cluster stores at most %d credentials: delete some first.", metadata.MaxCredentials)
	}
	return nil
}

// nodeWithStaticUser returns a node whose settings define the user. Such a node ignores the user's stored
// credentials. A node that is down counts too, because it would come back with the old password.
func (d *decision) nodeWithStaticUser(user string) (ids.Node, bool) {
	if d.cfg.HasStaticUser(user) {
		return d.cfg.ID, true
	}
	for _, n := range d.NodeSecurities() {
		if n.StaticUsers.Has(user) {
			return n.Node, true
		}
	}
	return ids.NoNode, false
}

// warnOfHiddenCredentials names the stored credentials that a node's new settings hide.
func (d *decision) warnOfHiddenCredentials(n metadata.NodeSecurity) {
	warned := ""
	for id := range d.Credentials.All() {
		if id.User != warned && n.StaticUsers.Has(id.User) {
			warned = id.User
			d.warn("node %d ignores the stored credential of the user %q, whom its settings name too: "+
				"to use or delete the stored one, remove the user from those settings", n.Node, id.User)
		}
	}
}

// storeFirstCredentials gives a new cluster the credentials that its first controller was set up with.
func (d *decision) storeFirstCredentials() {
	if !d.Blank() {
		return
	}
	for id, credential := range metadata.FirstCredentials(d.cfg).All() {
		if _, restored := d.Credentials.Get(id); !restored {
			d.emit(&metadata.CredentialSet{ID: id, Credential: credential})
		}
	}
}

func (d *decision) changeCredential(c credentialChange) {
	if u := c.upsertion; u != nil {
		d.emit(&metadata.CredentialSet{ID: c.id, Credential: c.id.Mechanism.Credential(u.SaltedPassword, u.Salt, u.Iterations)})
		d.info("stored a SCRAM credential for the user %q", c.id.User)
	} else {
		d.emit(&metadata.CredentialSet{ID: c.id})
		d.info("deleted a SCRAM credential of the user %q", c.id.User)
	}
}
