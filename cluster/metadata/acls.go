package metadata

import (
	"cmp"
	"iter"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/benbjohnson/immutable"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/wire"
)

const (
	// Wildcard is the literal resource name, and the host, that stands for all.
	Wildcard = "*"
	// AnyUser is the principal that stands for all.
	AnyUser = "User:*"
	// ClusterResource is the name of the one resource of type CLUSTER.
	ClusterResource = "kafka-cluster"
)

// ACL allows or denies a principal an operation on some resources.
type ACL struct {
	ACLPattern
	Principal string
	// Host is kept as it was spelled, since that is how it is listed and deleted.
	Host       string
	Operation  kmsg.ACLOperation
	Permission kmsg.ACLPermissionType
}

// ACLPattern selects resources of one type, by their name or by its beginning.
type ACLPattern struct {
	Resource kmsg.ACLResourceType
	Type     kmsg.ACLResourcePatternType
	Name     string
}

// Covers reports whether the pattern selects the resource of its type that has the given name.
func (p ACLPattern) Covers(name string) bool {
	if p.Type == kmsg.ACLResourcePatternTypePrefixed {
		return strings.HasPrefix(name, p.Name)
	}
	return p.Name == name || p.Name == Wildcard
}

// Compare orders ACLs so that those of one pattern are together.
func (a ACL) Compare(b ACL) int {
	return cmp.Or(cmp.Compare(a.Resource, b.Resource), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type),
		cmp.Compare(a.Principal, b.Principal), cmp.Compare(a.Host, b.Host), cmp.Compare(a.Operation, b.Operation),
		cmp.Compare(a.Permission, b.Permission))
}

// ACLRule is an ACL with its host parsed.
type ACLRule struct {
	ACL
	hosts netip.Prefix
}

// AppliesAt reports whether the rule holds for a client at the given address.
func (r *ACLRule) AppliesAt(host netip.Addr) bool {
	return r.Host == Wildcard || r.hosts.Contains(host.Unmap().WithZone(""))
}

// HostRange returns the addresses that an ACL's host stands for. The range is not valid, and so
// contains nothing, unless the host is an address or is in CIDR notation.
func HostRange(host string) netip.Prefix {
	if addr, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen())
	}
	if hosts, err := netip.ParsePrefix(host); err == nil && !hosts.Addr().Is4In6() {
		return hosts
	}
	return netip.Prefix{}
}

// ACLs is an immutable set of ACLs, whose zero value is empty. If two values are ==, no ACL has changed between them.
//
// A check costs one lookup for each distinct length of a prefixed pattern, however many ACLs there are.
type ACLs struct{ index *aclIndex }

type aclIndex struct {
	size        int
	byPrincipal *immutable.Map[string, *immutable.Map[ACLPattern, []ACLRule]]
	// uses counts the ACLs of each pattern.
	uses *immutable.Map[ACLPattern, int]
	// prefixes counts the prefixed patterns by the length of their names; lengths is its sorted keys.
	prefixes map[int]int
	lengths  []int
}

// Len returns the number of ACLs.
func (s ACLs) Len() int {
	if s.index == nil {
		return 0
	}
	return s.index.size
}

// Covering yields the patterns that select a resource and have ACLs for any principal.
func (s ACLs) Covering(resource kmsg.ACLResourceType, name string) iter.Seq[ACLPattern] {
	return func(yield func(ACLPattern) bool) {
		offer := func(kind kmsg.ACLResourcePatternType, name string) bool {
			p := ACLPattern{resource, kind, name}
			_, used := s.index.uses.Get(p)
			return !used || yield(p)
		}
		if s.index == nil || !offer(kmsg.ACLResourcePatternTypeLiteral, Wildcard) || !offer(kmsg.ACLResourcePatternTypeLiteral, name) {
			return
		}
		for _, n := range s.index.lengths {
			if n > len(name) || !offer(kmsg.ACLResourcePatternTypePrefixed, name[:n]) {
				return
			}
		}
	}
}

// Rules returns the ACLs that have just this principal and this pattern.
func (s ACLs) Rules(principal string, p ACLPattern) (rules []ACLRule) {
	if held := s.heldBy(principal); held != nil {
		rules, _ = held.Get(p)
	}
	return rules
}

func (s ACLs) heldBy(principal string) (held *immutable.Map[ACLPattern, []ACLRule]) {
	if s.index != nil {
		held, _ = s.index.byPrincipal.Get(principal)
	}
	return held
}

// Has reports whether the set holds an ACL.
func (s ACLs) Has(a ACL) bool {
	return slices.ContainsFunc(s.Rules(a.Principal, a.ACLPattern), func(r ACLRule) bool { return r.ACL == a })
}

// Of yields the ACLs that name a principal.
func (s ACLs) Of(principal string) iter.Seq[ACL] {
	return func(yield func(ACL) bool) {
		held := s.heldBy(principal)
		if held == nil {
			return
		}
		for it := held.Iterator(); !it.Done(); {
			_, rules, _ := it.Next()
			for _, r := range rules {
				if !yield(r.ACL) {
					return
				}
			}
		}
	}
}

// Sorted returns every ACL, in the order of [ACL.Compare].
func (s ACLs) Sorted() []ACL {
	if s.index == nil {
		return nil
	}
	all := make([]ACL, 0, s.Len())
	for it := s.index.byPrincipal.Iterator(); !it.Done(); {
		principal, _, _ := it.Next()
		all = slices.AppendSeq(all, s.Of(principal))
	}
	slices.SortFunc(all, ACL.Compare)
	return all
}

func (s ACLs) records() (records []Record) {
	for _, a := range s.Sorted() {
		records = append(records, &ACLSet{ACL: a})
	}
	return records
}

// ACLSet adds an ACL, or removes it.
type ACLSet struct {
	ACL
	Removed bool
}

func (*ACLSet) kind() kind { return kindACL }

// Fields implements [wire.Struct].
func (r *ACLSet) Fields(c *wire.Codec) {
	wire.Int(c, &r.Resource)
	wire.Int(c, &r.Type)
	c.String(&r.Name)
	c.String(&r.Principal)
	c.String(&r.Host)
	wire.Int(c, &r.Operation)
	wire.Int(c, &r.Permission)
	c.Bool(&r.Removed)
}

func (r *ACLSet) apply(d *Draft) error {
	if d.ACLs.Has(r.ACL) != r.Removed {
		return nil
	}
	next := aclIndex{
		byPrincipal: immutable.NewMap[string, *immutable.Map[ACLPattern, []ACLRule]](textHasher{}),
		uses:        immutable.NewMap[ACLPattern, int](patternHasher{}),
	}
	if d.ACLs.index != nil {
		next = *d.ACLs.index
	}
	rules := slices.Clone(d.ACLs.Rules(r.Principal, r.ACLPattern))
	if r.Removed {
		rules = slices.DeleteFunc(rules, func(rule ACLRule) bool { return rule.ACL == r.ACL })
		next.count(r.ACLPattern, -1)
	} else {
		rules = append(rules, ACLRule{r.ACL, HostRange(r.Host)})
		next.count(r.ACLPattern, +1)
	}
	held := cmp.Or(d.ACLs.heldBy(r.Principal), immutable.NewMap[ACLPattern, []ACLRule](patternHasher{}))
	held = setOrDelete(held, r.ACLPattern, rules, len(rules) > 0)
	next.byPrincipal = setOrDelete(next.byPrincipal, r.Principal, held, held.Len() > 0)
	d.ACLs = ACLs{&next}
	return nil
}

// count notes one more ACL of a pattern, or with n = -1 one fewer.
func (x *aclIndex) count(p ACLPattern, n int) {
	before, _ := x.uses.Get(p)
	x.size, x.uses = x.size+n, setOrDelete(x.uses, p, before+n, before+n > 0)
	if p.Type != kmsg.ACLResourcePatternTypePrefixed || before > 0 && before+n > 0 {
		return
	}
	prefixes := map[int]int{}
	maps.Copy(prefixes, x.prefixes)
	prefixes[len(p.Name)] += n
	if prefixes[len(p.Name)] == 0 {
		delete(prefixes, len(p.Name))
	}
	x.prefixes, x.lengths = prefixes, slices.Sorted(maps.Keys(prefixes))
}

func setOrDelete[K comparable, V any](m *immutable.Map[K, V], key K, value V, present bool) *immutable.Map[K, V] {
	if present {
		return m.Set(key, value)
	}
	return m.Delete(key)
}

// textHasher is FNV-1a, written out so that a lookup allocates nothing.
type textHasher struct{}

func (textHasher) Equal(a, b string) bool { return a == b }

func (textHasher) Hash(s string) uint32 {
	const basis, prime = 2166136261, 16777619
	hash := uint32(basis)
	for i := range len(s) {
		hash = (hash ^ uint32(s[i])) * prime
	}
	return hash
}

type patternHasher struct{}

func (patternHasher) Equal(a, b ACLPattern) bool { return a == b }

func (patternHasher) Hash(p ACLPattern) uint32 {
	return textHasher{}.Hash(p.Name) + uint32(p.Resource)<<8 + uint32(p.Type)
}
