package metadata

import "github.com/kserve-broker/kserve/internal/wire"

type Credentials struct{}

func (Credentials) records() []Record { return nil }

type CredentialSet struct{}

func (*CredentialSet) kind() kind { return kindCredential }

// Fields implements [wire.Struct].
func (r *CredentialSet) Fields(c *wire.Codec) {}

func (r *CredentialSet) apply(d *Draft) error { return nil }
