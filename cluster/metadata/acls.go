package metadata

import "github.com/kserve-broker/kserve/internal/wire"

type ACLs struct{}

func (ACLs) records() []Record { return nil }

type ACLSet struct{}

func (*ACLSet) kind() kind { return kindACL }

// Fields implements [wire.Struct].
func (r *ACLSet) Fields(c *wire.Codec) {}

func (r *ACLSet) apply(d *Draft) error { return nil }
