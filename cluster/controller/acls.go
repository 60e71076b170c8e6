package controller

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
)

const (
	// maxACLs bounds the cluster's ACLs, because every node holds them all in memory.
	maxACLs = 100_000
	// maxACLBytes bounds an ACL's name, principal and host together. It has room for a long DN.
	maxACLBytes = 1024
	// maxLikeACLs bounds the ACLs of one principal and pattern, which a check reads one by one.
	maxLikeACLs = 1000
	// maxACLChanges bounds what one request creates or deletes, and so its log entry, as in Kafka.
	maxACLChanges = 10_000
	// maxACLFilters bounds the filters of a deletion, each of which is tried on every ACL.
	maxACLFilters = 1000

	// lastACLOperation is TWO_PHASE_COMMIT, which kmsg does not name.
	lastACLOperation kmsg.ACLOperation = 15
)

func (d *decision) createACLs(req *kmsg.CreateACLsRequest) *kmsg.CreateACLsResponse {
	resp := kmsg.NewPtrCreateACLsResponse()
	for _, c := range req.Creations {
		var err error
		if len(req.Creations) > maxACLChanges {
			err = errcode.New(kerr.PolicyViolation, "Create at most %d ACLs at a time.", maxACLChanges)
		} else {
			err = d.createACL(metadata.ACL{
				ACLPattern: metadata.ACLPattern{Resource: c.ResourceType, Type: c.ResourcePatternType, Name: c.ResourceName},
				Principal:  c.Principal, Host: c.Host, Operation: c.Operation, Permission: c.PermissionType,
			})
		}
		resp.Results = append(resp.Results, kmsg.CreateACLsResponseResult{ErrorCode: errcode.Of(err), ErrorMessage: errcode.Message(err)})
	}
	return resp
}

func (d *decision) createACL(a metadata.ACL) error {
	switch problem := aclProblem(a); {
	case problem != "":
		return errcode.New(kerr.InvalidRequest, "%s", problem)
	case d.ACLs.Has(a):
		return nil
	case d.cfg.Limits.Heap.Refuses(config.NewState):
		return errShortOfMemory
	case d.ACLs.Len() >= maxACLs:
		return errcode.New(kerr.PolicyViolation,
			"A cluster holds at most %d ACLs: delete some, or replace them with prefixed ones.", maxACLs)
	case len(d.ACLs.Rules(a.Principal, a.ACLPattern)) >= maxLikeACLs:
		return errcode.New(kerr.PolicyViolation,
			"A principal has at most %d ACLs for one pattern: give its hosts as ranges, such as 10.0.0.0/8.", maxLikeACLs)
	}
	d.emit(&metadata.ACLSet{ACL: a})
	d.info("ACL created: %s", describeACL(a))
	if a.Host != metadata.Wildcard && !metadata.HostRange(a.Host).IsValid() {
		d.warn("the new ACL for host %q will match no client, as names are not looked up: give an IP address, a range or *", a.Host)
	}
	return nil
}

// aclProblem returns the reason why an ACL is invalid, or "".
func aclProblem(a metadata.ACL) string {
	switch {
	case a.Resource < kmsg.ACLResourceTypeTopic || a.Resource > kmsg.ACLResourceTypeUser:
		return "An ACL needs one type of resource, such as TOPIC."
	case a.Type != kmsg.ACLResourcePatternTypeLiteral && a.Type != kmsg.ACLResourcePatternTypePrefixed:
		return "An ACL's pattern type must be LITERAL or PREFIXED."
	case a.Operation < kmsg.ACLOperationAll || a.Operation > lastACLOperation:
		return "An ACL needs one operation, such as READ, or ALL."
	case a.Permission != kmsg.ACLPermissionTypeAllow && a.Permission != kmsg.ACLPermissionTypeDeny:
		return "An ACL's permission must be ALLOW or DENY."
	case len(a.Name)+len(a.Principal)+len(a.Host) > maxACLBytes:
		return fmt.Sprintf("An ACL's resource name, principal and host may have %d bytes together.", maxACLBytes)
	case a.Name == "":
		return "The resource name is empty: give one, or * for all."
	case a.Resource == kmsg.ACLResourceTypeCluster && a.Name != metadata.ClusterResource:
		return "The cluster's resource name must be " + metadata.ClusterResource + "."
	case !strings.Contains(a.Principal, ":"):
		return fmt.Sprintf("The principal %q has no type: write it as User:NAME.", a.Principal)
	case a.Host == "":
		return "The host is empty: give an IP address, a range, or * for all."
	case strings.Contains(a.Host, "/") && !metadata.HostRange(a.Host).IsValid():
		return fmt.Sprintf("The host %q is not a range such as 10.0.0.0/8 or 2001:db8::/32.", a.Host)
	}
	return ""
}

func describeACL(a metadata.ACL) string {
	return fmt.Sprintf("%s %q at %q to %s %s %s %q", a.Permission, a.Principal, a.Host, a.Operation, a.Type, a.Resource, a.Name)
}

// deleteACLs matches every filter against the ACLs from before the request, so an ACL that two filters match appears
// in both results. A request that is too large deletes nothing.
func (d *decision) deleteACLs(req *kmsg.DeleteACLsRequest) *kmsg.DeleteACLsResponse {
	resp := &kmsg.DeleteACLsResponse{Results: make([]kmsg.DeleteACLsResponseResult, len(req.Filters))}
	matches, err := matchACLs(d.ACLs, req.Filters)
	for i, f := range req.Filters {
		result := &resp.Results[i]
		switch {
		case err != nil:
			result.ErrorCode, result.ErrorMessage = errcode.Of(err), errcode.Message(err)
			continue
		case !isKnownFilter(f):
			result.ErrorCode = kerr.InvalidRequest.Code
			result.ErrorMessage = new("The filter has an unknown resource type, pattern type, operation or permission.")
		}
		for _, a := range matches[i] {
			result.MatchingACLs = append(result.MatchingACLs, kmsg.DeleteACLsResponseResultMatchingACL{
				ResourceType: a.Resource, ResourceName: a.Name, ResourcePatternType: a.Type,
				Principal: a.Principal, Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
			})
			if d.ACLs.Has(a) {
				d.emit(&metadata.ACLSet{ACL: a, Removed: true})
				d.info("ACL deleted: %s", describeACL(a))
			}
		}
	}
	return resp
}

// matchACLs returns what each filter matches.
func matchACLs(acls metadata.ACLs, filters []kmsg.DeleteACLsRequestFilter) ([][]metadata.ACL, error) {
	if len(filters) > maxACLFilters {
		return nil, errcode.New(kerr.InvalidRequest, "Send at most %d filters at a time.", maxACLFilters)
	}
	all, matches, total := acls.Sorted(), make([][]metadata.ACL, len(filters)), 0
	for i := range filters {
		for j := range all {
			if !(*metadata.ACLFilter)(&filters[i]).Matches(&all[j]) {
				continue
			}
			total++
			if total > maxACLChanges {
				return nil, errcode.New(kerr.InvalidRequest, "One request deletes at most %d ACLs: narrow the filters.", maxACLChanges)
			}
			matches[i] = append(matches[i], all[j])
		}
	}
	return matches, nil
}

func isKnownFilter(f kmsg.DeleteACLsRequestFilter) bool {
	return f.ResourceType >= kmsg.ACLResourceTypeAny && f.ResourceType <= kmsg.ACLResourceTypeUser &&
		f.ResourcePatternType >= kmsg.ACLResourcePatternTypeAny && f.ResourcePatternType <= kmsg.ACLResourcePatternTypePrefixed &&
		f.Operation >= kmsg.ACLOperationAny && f.Operation <= lastACLOperation &&
		f.PermissionType >= kmsg.ACLPermissionTypeAny && f.PermissionType <= kmsg.ACLPermissionTypeAllow
}
