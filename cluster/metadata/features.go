package metadata

import "github.com/kserve-broker/kserve/internal/wire"

type Features struct{}

func (Features) records() []Record { return nil }

type FeatureSet struct{}

func (*FeatureSet) kind() kind { return kindFeature }

// Fields implements [wire.Struct].
func (r *FeatureSet) Fields(c *wire.Codec) {}

func (r *FeatureSet) apply(d *Draft) error { return nil }
