package metadata

import "github.com/kserve-broker/kserve/internal/wire"

type Quotas struct{}

func (Quotas) records() []Record { return nil }

type QuotaSet struct{}

func (*QuotaSet) kind() kind { return kindQuota }

// Fields implements [wire.Struct].
func (r *QuotaSet) Fields(c *wire.Codec) {}

func (r *QuotaSet) apply(d *Draft) error { return nil }
