package metadata

import "github.com/twmb/franz-go/pkg/kmsg"

// ACLFilter selects ACLs, to be listed or deleted. A null string and the value ANY match everything.
type ACLFilter kmsg.DeleteACLsRequestFilter

// Matches reports whether the filter selects an ACL. Principals and hosts are compared as text, so
// a wildcard in an ACL is found only by asking for it.
func (f *ACLFilter) Matches(a *ACL) bool {
	return (f.ResourceType == kmsg.ACLResourceTypeAny || f.ResourceType == a.Resource) &&
		(f.Operation == kmsg.ACLOperationAny || f.Operation == a.Operation) &&
		(f.PermissionType == kmsg.ACLPermissionTypeAny || f.PermissionType == a.Permission) &&
		nullOr(f.Principal, a.Principal) && nullOr(f.Host, a.Host) && f.matchesPattern(a.ACLPattern)
}

func (f *ACLFilter) matchesPattern(p ACLPattern) bool {
	switch f.ResourcePatternType {
	case kmsg.ACLResourcePatternTypeMatch: // all that bears on the resource of that name
		return f.ResourceName == nil || p.Covers(*f.ResourceName)
	case kmsg.ACLResourcePatternTypeAny, p.Type:
		return nullOr(f.ResourceName, p.Name)
	}
	return false
}

func nullOr(wanted *string, s string) bool { return wanted == nil || *wanted == s }
