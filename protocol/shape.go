package protocol

//go:generate go test -run ^TestTheGeneratedShapesAreCurrent$ -update

// shape describes how a request, or a field of one, is encoded. It lets the server count a request's lists and
// tagged fields before kmsg allocates for them. The shapes of all requests are generated from kmsg, in shapes_generated.go.
type shape struct {
	kind shapeKind
	// size is the length in bytes of a fixedKind, and tag is the number of a taggedKind.
	size, tag uint16
	// A field exists from version since on. Unless before is 0, it ends with the version below that.
	since, before int16
	// parts are the fields of a structKind. A listKind, nullableKind or taggedKind has one part, which is what it holds.
	parts []shape
}

type shapeKind uint8

const (
	fixedKind shapeKind = iota // a number, a boolean or a UUID
	stringKind
	bytesKind
	listKind
	structKind
	nullableKind // a structure that may be absent
	taggedKind   // a tagged field that kmsg knows
)

// at returns the shape with only the fields of one version. Neighbours of fixed size are merged, so that a walk skips them in one step.
func (s shape) at(version int16) shape {
	out := shape{kind: s.kind, size: s.size, tag: s.tag}
	for _, part := range s.parts {
		last := len(out.parts) - 1
		switch {
		case version < part.since || part.before != 0 && version >= part.before:
		case part.kind == fixedKind && last >= 0 && out.parts[last].kind == fixedKind:
			out.parts[last].size += part.size
		default:
			out.parts = append(out.parts, part.at(version))
		}
	}
	return out
}
