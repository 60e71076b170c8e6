package kafkatool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli"
)

type aclResource struct {
	kind    kmsg.ACLResourceType
	name    string
	pattern kmsg.ACLResourcePatternType
}

func (r aclResource) String() string {
	return fmt.Sprintf("`ResourcePattern(resourceType=%s, name=%s, patternType=%s)`", r.kind, visible.Line(r.name), r.pattern)
}

type aclEntry struct {
	principal, host string
	operation       kmsg.ACLOperation
	permission      kmsg.ACLPermissionType
}

func (e aclEntry) String() string {
	return visible.Line(fmt.Sprintf("(principal=%s, host=%s, operation=%s, permissionType=%s)",
		e.principal, e.host, e.operation, e.permission))
}

// aclsCall holds the flags of kafka-acls.
type aclsCall struct {
	*call
	resources                []aclResource
	operations               []kmsg.ACLOperation
	principals, hosts        map[kmsg.ACLPermissionType]*[]string
	listed                   *[]string
	producer, consumer, once *bool
}

func aclsTool(l *call) error {
	l.declareConnectionFlags()
	a := &aclsCall{
		call: l, principals: map[kmsg.ACLPermissionType]*[]string{}, hosts: map[kmsg.ACLPermissionType]*[]string{},
		listed:   l.repeated("List only this principal's ACLs.", "principal"),
		producer: l.Bool("producer", false, "The operations that a producer needs."),
		consumer: l.Bool("consumer", false, "The operations that a consumer needs."),
		once:     l.Bool("idempotent", false, "With --producer, IdempotentWrite on the cluster too."),
	}
	for word, permission := range map[string]kmsg.ACLPermissionType{
		"allow": kmsg.ACLPermissionTypeAllow, "deny": kmsg.ACLPermissionTypeDeny,
	} {
		a.principals[permission] = l.repeated("A principal, as User:NAME.", word+"-principal")
		a.hosts[permission] = l.repeated("An IP address that it comes from. The default is *.", word+"-host")
	}
	for name, kind := range map[string]kmsg.ACLResourceType{
		"topic": kmsg.ACLResourceTypeTopic, "group": kmsg.ACLResourceTypeGroup, "transactional-id": kmsg.ACLResourceTypeTransactionalId,
	} {
		l.Func(name, "A resource, or * for all of its kind.", func(name string) error {
			a.resources = append(a.resources, aclResource{kind: kind, name: strings.TrimSpace(name)})
			return nil
		})
	}
	l.Func("operation", "Such as Read, Write or Describe. The default is All.", func(text string) error {
		operation, err := kmsg.ParseACLOperation(text)
		a.operations = append(a.operations, operation)
		return err
	})
	cluster, force := l.Bool("cluster", false, "The cluster as a resource."), l.Bool("force", false, "Remove without a question.")
	pattern := kmsg.ACLResourcePatternTypeLiteral
	l.TextVar(&pattern, "resource-pattern-type", pattern, "literal or prefixed, and except with --add also any or match.")
	const changes = "allow-principal deny-principal allow-host deny-host operation producer consumer idempotent"
	action, err := l.action(map[string]string{"list": "principal", "add": changes, "remove": changes})
	if err != nil {
		return err
	}
	for i := range a.resources {
		a.resources[i].pattern = pattern
	}
	if *cluster || *a.once {
		a.resources = append(a.resources, aclResource{kmsg.ACLResourceTypeCluster, "kafka-cluster", kmsg.ACLResourcePatternTypeLiteral})
	}
	if err := a.check(action, *force); err != nil {
		return err
	}
	return l.run(map[string]cli.Job{"list": a.list, "add": a.add, "remove": a.remove}[action])
}

func (a *aclsCall) check(action string, force bool) error {
	someone := a.has("allow-principal", "deny-principal")
	switch {
	case action == "list":
	case len(a.resources) == 0:
		return errors.New("name a resource with --topic, --group, --transactional-id or --cluster")
	case !someone && (action == "add" || a.has("operation", "producer", "consumer")):
		return errors.New("name a principal with --allow-principal or --deny-principal")
	case a.has("allow-host") && !a.has("allow-principal") || a.has("deny-host") && !a.has("deny-principal"):
		return errors.New("--allow-host needs --allow-principal, and --deny-host needs --deny-principal")
	case (*a.producer || *a.consumer) && (a.has("operation", "deny-principal") || !a.has("topic")):
		return errors.New("--producer and --consumer need --topic, and do not go with --operation or --deny-principal")
	case *a.consumer && !a.has("group") || *a.once && !*a.producer:
		return errors.New("--consumer needs --group, and --idempotent needs --producer")
	case action == "remove" && !force:
		return errors.New("kserve asks no questions: add --force to remove the ACLs")
	case someone && slices.ContainsFunc(a.resources, func(r aclResource) bool { return len(a.entries(r)) == 0 }):
		return errors.New("--producer and --consumer grant nothing on one of the resources: drop it, or use --operation")
	}
	return nil
}

func (a *aclsCall) operationsOn(kind kmsg.ACLResourceType) (operations []kmsg.ACLOperation) {
	if !*a.producer && !*a.consumer && len(a.operations) == 0 {
		return []kmsg.ACLOperation{kmsg.ACLOperationAll}
	}
	operations = slices.Clone(a.operations)
	for _, role := range []struct {
		applies bool
		kind    kmsg.ACLResourceType
		needs   []kmsg.ACLOperation
	}{
		{
			*a.producer, kmsg.ACLResourceTypeTopic,
			[]kmsg.ACLOperation{kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe, kmsg.ACLOperationCreate},
		},
		{*a.producer, kmsg.ACLResourceTypeTransactionalId, []kmsg.ACLOperation{kmsg.ACLOperationWrite, kmsg.ACLOperationDescribe}},
		{*a.once, kmsg.ACLResourceTypeCluster, []kmsg.ACLOperation{kmsg.ACLOperationIdempotentWrite}},
		{*a.consumer, kmsg.ACLResourceTypeTopic, []kmsg.ACLOperation{kmsg.ACLOperationRead, kmsg.ACLOperationDescribe}},
		{*a.consumer, kmsg.ACLResourceTypeGroup, []kmsg.ACLOperation{kmsg.ACLOperationRead}},
	} {
		if role.applies && role.kind == kind {
			operations = append(operations, role.needs...)
		}
	}
	slices.Sort(operations)
	return slices.Compact(operations)
}

func (a *aclsCall) entries(r aclResource) (entries []aclEntry) {
	for _, permission := range slices.Sorted(maps.Keys(a.principals)) {
		hosts := *a.hosts[permission]
		if len(hosts) == 0 {
			hosts = []string{"*"}
		}
		for _, principal := range *a.principals[permission] {
			for _, host := range hosts {
				for _, operation := range a.operationsOn(r.kind) {
					entries = append(entries, aclEntry{strings.TrimSpace(principal), strings.TrimSpace(host), operation, permission})
				}
			}
		}
	}
	return entries
}

func aclsText(heading string, r aclResource, entries []aclEntry) string {
	text := heading + " ACLs for resource " + r.String() + ":\n"
	for _, e := range entries {
		text += "\t" + e.String() + "\n"
	}
	return text + "\n"
}

func (a *aclsCall) add(ctx context.Context, s *cli.Session) error {
	for _, r := range a.resources {
		req, entries := kmsg.NewPtrCreateACLsRequest(), a.entries(r)
		for _, e := range entries {
			req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
				ResourceType: r.kind, ResourceName: r.name, ResourcePatternType: r.pattern,
				Principal: e.principal, Host: e.host, Operation: e.operation, PermissionType: e.permission,
			})
		}
		resp, err := req.RequestWith(ctx, s.Client)
		if err != nil {
			return err
		}
		for _, result := range resp.Results {
			if err := cli.RefusedWith("add an ACL for", r.name, result.ErrorCode, result.ErrorMessage); err != nil {
				return err
			}
		}
		fmt.Fprint(s.Out, aclsText("Adding", r, entries))
	}
	return nil
}

// remove deletes the named ACLs, or all of a resource's if no principal is named.
func (a *aclsCall) remove(ctx context.Context, s *cli.Session) error {
	req := kmsg.NewPtrDeleteACLsRequest()
	for _, r := range a.resources {
		filter := kmsg.DeleteACLsRequestFilter{
			ResourceType: r.kind, ResourceName: &r.name, ResourcePatternType: r.pattern, Operation: kmsg.ACLOperationAny,
			PermissionType: kmsg.ACLPermissionTypeAny,
		}
		entries := a.entries(r)
		if len(entries) == 0 {
			req.Filters = append(req.Filters, filter)
		}
		for _, e := range entries {
			filter.Principal, filter.Host, filter.Operation, filter.PermissionType = &e.principal, &e.host, e.operation, e.permission
			req.Filters = append(req.Filters, filter)
		}
	}
	resp, err := req.RequestWith(ctx, s.Client)
	if err != nil {
		return err
	}
	for _, result := range resp.Results {
		err = cmp.Or(err, cli.RefusedWith("remove the ACLs of", a.resources[0].name, result.ErrorCode, result.ErrorMessage))
		for _, match := range result.MatchingACLs {
			err = cmp.Or(err, cli.RefusedWith("remove an ACL of", match.ResourceName, match.ErrorCode, match.ErrorMessage))
		}
	}
	return err
}

func (a *aclsCall) list(ctx context.Context, s *cli.Session) error {
	filters := a.resources
	if len(filters) == 0 {
		filters = []aclResource{{kind: kmsg.ACLResourceTypeAny, pattern: kmsg.ACLResourcePatternTypeAny}}
	}
	found := make(map[aclResource][]aclEntry)
	for _, filter := range filters {
		req := kmsg.NewPtrDescribeACLsRequest()
		req.ResourceType, req.ResourcePatternType = filter.kind, filter.pattern
		req.Operation, req.PermissionType = kmsg.ACLOperationAny, kmsg.ACLPermissionTypeAny
		if len(a.resources) > 0 {
			req.ResourceName = &filter.name
		}
		resp, err := req.RequestWith(ctx, s.Client)
		if err != nil {
			return err
		}
		if err := cli.RefusedWith("list the ACLs of", cmp.Or(filter.name, "*"), resp.ErrorCode, resp.ErrorMessage); err != nil {
			return err
		}
		for _, r := range resp.Resources {
			var entries []aclEntry
			for _, acl := range r.ACLs {
				entries = append(entries, aclEntry{acl.Principal, acl.Host, acl.Operation, acl.PermissionType})
			}
			found[aclResource{r.ResourceType, r.ResourceName, r.ResourcePatternType}] = entries
		}
	}
	show := func(principal string) {
		for _, r := range slices.SortedFunc(maps.Keys(found), func(a, b aclResource) int { return cmp.Compare(a.String(), b.String()) }) {
			entries := slices.DeleteFunc(slices.Clone(found[r]),
				func(e aclEntry) bool { return principal != "" && e.principal != principal })
			if len(entries) > 0 {
				fmt.Fprint(s.Out, aclsText("Current", r, entries))
			}
		}
	}
	if len(*a.listed) == 0 {
		show("")
	}
	for _, principal := range *a.listed {
		fmt.Fprintf(s.Out, "ACLs for principal `%s`\n", visible.Line(principal))
		show(principal)
	}
	return nil
}
