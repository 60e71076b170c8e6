package handlers_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/internal/sim"
)

var (
	noTopic, noGroup = kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed
	noTxn, noCluster = kerr.TransactionalIDAuthorizationFailed, kerr.ClusterAuthorizationFailed

	everyACL = kmsg.DeleteACLsRequestFilter{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
)

// guarded adds logins and the authorizer to a layout. The users alice, bob and nobody have the
// password pw and no rights.
func guarded(layout sim.Layout, settings ...string) sim.Layout {
	layout.Secured, layout.Settings = true, slices.Concat([]string{
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"sasl.user.alice=pw", "sasl.user.bob=pw", "sasl.user.nobody=pw",
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1",
	}, settings)
	return layout
}

// binding allows a user an operation from any host. A name such as "a*" is a prefix.
func binding(user string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) kmsg.CreateACLsRequestCreation {
	b := kmsg.CreateACLsRequestCreation{
		ResourceType: kind, ResourceName: name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "User:" + user, Host: "*", Operation: op, PermissionType: kmsg.ACLPermissionTypeAllow,
	}
	if prefix, ok := strings.CutSuffix(name, "*"); ok && prefix != "" {
		b.ResourceName, b.ResourcePatternType = prefix, kmsg.ACLResourcePatternTypePrefixed
	}
	return b
}

func aclCreation(bindings ...kmsg.CreateACLsRequestCreation) *kmsg.CreateACLsRequest {
	return &kmsg.CreateACLsRequest{Version: 3, Creations: bindings}
}

func allow(t *testing.T, m *sim.Machine, user string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) {
	t.Helper()
	wantErrors(t, "creating an ACL", sim.Ask[kmsg.Response](m, aclCreation(binding(user, op, kind, name))))
}

// revoke deletes the ACLs that allow a user anything on the resources of a name.
func revoke(t *testing.T, m *sim.Machine, user, name string) {
	t.Helper()
	filter := everyACL
	filter.Principal, filter.ResourceName = new("User:"+user), &name
	if result := deleteACLs(m, 3, filter)[0]; len(result.MatchingACLs) == 0 {
		t.Fatalf("%s has no ACL for %s: %+v", user, name, result)
	}
}

func deleteACLs(m *sim.Machine, version int16, filters ...kmsg.DeleteACLsRequestFilter) []kmsg.DeleteACLsResponseResult {
	return sim.Ask[*kmsg.DeleteACLsResponse](m, &kmsg.DeleteACLsRequest{Version: version, Filters: filters}).Results
}

// askAs sends a request as a user, on a connection of its own.
func askAs(t *testing.T, m *sim.Machine, user string, req kmsg.Request) kmsg.Response {
	t.Helper()
	client, err := m.Login(user, "pw")
	if err != nil {
		t.Fatalf("logging in as %s: %v", user, err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	resp, err := client.Do(ctx, req)
	if err != nil {
		t.Fatalf("%s as %s: %v", at(req.GetVersion(), kmsg.NameForKey(req.Key())), user, err)
	}
	return resp
}

// wantErrors checks which errors stand anywhere in a response.
func wantErrors(t *testing.T, what string, resp kmsg.Response, want ...*kerr.Error) {
	t.Helper()
	var names []string
	for _, err := range want {
		names = append(names, errorList(err)...)
	}
	slices.Sort(names)
	equal(t, what, errorsIn(resp), names)
}

// fetchAs reads a topic's first partition without waiting, under a replica id in both encodings.
func fetchAs(version int16, replica int32, of topic, offset int64) *kmsg.FetchRequest {
	p := kmsg.NewFetchRequestTopicPartition()
	p.FetchOffset, p.PartitionMaxBytes = offset, 1<<20
	req := fetchRequest(version, of, p)
	req.ReplicaID, req.ReplicaState.ID, req.MaxWaitMillis = replica, replica, 0
	return req
}
