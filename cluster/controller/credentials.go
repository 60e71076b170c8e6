package controller

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// The iterations that Kafka allows.
	minIterations, maxIterations = 4096, 16384

	// Every node keeps all credentials in memory, and these bounds hold them to some 20 MB. Clients
	// make salts of about 25 bytes.
	maxCredentials             = 20_000
	maxUserBytes, maxSaltBytes = 512, 256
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
		changes = append(changes, credentialChange{id: metadata.CredentialID{User: deletion.Name, Mechanism: metadata.Scram(deletion.Mechanism)}})
	}
	for i, u := range req.Upsertions {
		changes = append(changes, credentialChange{metadata.CredentialID{User: u.Name, Mechanism: metadata.Scram(u.Mechanism)}, &req.Upsertions[i]})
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
	switch u := c.upsertion; {
	case c.id.User == "" || len(c.id.User) > maxUserBytes:
		return errcode.New(kerr.UnacceptableCredential, "A user's name must have between 1 and %d bytes.", maxUserBytes)
	case c.id.Mechanism != metadata.ScramSHA256 && c.id.Mechanism != metadata.ScramSHA512:
		return errcode.New(kerr.UnsupportedSaslMechanism, "The mechanism must be SCRAM-SHA-256 or SCRAM-SHA-512.")
	case u == nil && !exists:
		return errcode.New(kerr.ResourceNotFound, "The user has no stored credential for this mechanism.")
	case u == nil:
		return nil
	case u.Iterations < minIterations || u.Iterations > maxIterations:
		return errcode.New(kerr.UnacceptableCredential, "The iterations must be between %d and %d.", minIterations, maxIterations)
	case len(u.Salt) > maxSaltBytes:
		return errcode.New(kerr.UnacceptableCredential, "A salt may have at most %d bytes.", maxSaltBytes)
	case len(u.SaltedPassword) == 0:
		return errcode.New(kerr.UnacceptableCredential, "The salted password is empty.")
	case !exists && d.Credentials.Len() >= maxCredentials:
		return errcode.New(kerr.PolicyViolation, "The cluster stores at most %d credentials: delete some first.", maxCredentials)
	}
	return nil
}

func (d *decision) changeCredential(c credentialChange) {
	if u := c.upsertion; u != nil {
		d.emit(&metadata.CredentialSet{ID: c.id, Credential: c.id.Mechanism.Credential(u.SaltedPassword, u.Salt, u.Iterations)})
		d.inform("stored a SCRAM credential for the user %q", c.id.User)
	} else {
		d.emit(&metadata.CredentialSet{ID: c.id})
		d.inform("deleted a SCRAM credential of the user %q", c.id.User)
	}
}
