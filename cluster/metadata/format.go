package metadata

import (
	"fmt"
	"slices"

	"github.com/kserve-broker/kserve/base/wire"
)

// Format is the version of what the nodes of a cluster may store and send to each other. The controller raises it
// once every node supports the next one, and never lowers it.
//
// A new record kind or request kind may be used only from the format that introduces it. The same holds for a new
// field of a record, because a node that does not know the field leaves it out of its snapshots.
type Format int16

const (
	// Format1 is the format of a cluster that has no [FormatSet] record.
	Format1 Format = 1
	// Format2 adds marks and lineages, which logs, tiers and backups store in order to detect copies.
	Format2 Format = 2
	// NewestFormat is the newest that this release supports.
	NewestFormat = Format2
)

// Format returns the cluster's format.
func (im *Image) Format() Format { return max(im.format, Format1) }

// format returns the format from which a kind of record may be written. The record that raises the format is
// written only once every node reads it.
func (k kind) format() Format {
	if k > kindFormat {
		return Format2
	}
	return Format1
}

// FormatSet raises the cluster's format.
type FormatSet struct {
	Format Format
}

func (*FormatSet) kind() kind { return kindFormat }

// Fields implements [wire.Struct].
func (r *FormatSet) Fields(c *wire.Codec) { wire.Int(c, &r.Format) }

func (r *FormatSet) apply(d *Draft) error {
	if r.Format > NewestFormat {
		return fmt.Errorf("the cluster has format %d, but this kserve reads only up to %d: upgrade this node", r.Format, NewestFormat)
	}
	d.format = r.Format
	d.changes.all()
	return nil
}

// Support is the newest format and the highest feature levels that a node understands. The zero
// value stands for a release that does not say: format 1, and each feature at its implied level.
type Support struct {
	format Format
	levels []featureLevel
}

type featureLevel struct {
	name  Feature
	level int16
}

// NewSupport returns the support for a format and for the given features.
func NewSupport(format Format, features []FeatureRange) Support {
	s := Support{format: format}
	for _, f := range features {
		s.levels = append(s.levels, featureLevel{f.Name, f.Max})
	}
	return s
}

// OwnSupport returns what this release supports.
func OwnSupport() Support { return NewSupport(NewestFormat, SupportedFeatures()) }

// Format returns the newest format that is supported.
func (s Support) Format() Format { return max(s.format, Format1) }

// Level returns the highest level of a feature that is supported.
func (s Support) Level(name Feature) int16 {
	i := slices.IndexFunc(s.levels, func(l featureLevel) bool { return l.name == name })
	if i < 0 {
		return name.defaultLevel()
	}
	return s.levels[i].level
}

// Features lists the features that have a stated level.
func (s Support) Features() (names []Feature) {
	for _, l := range s.levels {
		names = append(names, l.name)
	}
	return names
}

// Lacks names something that the image uses and that is not supported, or returns "".
func (s Support) Lacks(image *Image) string {
	if s.Format() < image.Format() {
		return fmt.Sprintf("format %d", image.Format())
	}
	for name, level := range image.Features.levels {
		if s.Level(name) < level {
			return fmt.Sprintf("level %d of %s", level, name)
		}
	}
	return ""
}

// Fields implements [wire.Struct].
func (s *Support) Fields(c *wire.Codec) {
	wire.Int(c, &s.format)
	wire.Structs(c, &s.levels)
}

func (l *featureLevel) Fields(c *wire.Codec) {
	c.String((*string)(&l.name))
	wire.Int(c, &l.level)
}
