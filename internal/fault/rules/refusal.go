package intercept

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

// depth is where an error goes in a response that has several places for one.
type depth int

const (
	// inner is each partition, or whatever else the request lists. The rest of it can succeed.
	inner depth = iota
	// outer is the response as a whole, which then lists nothing.
	outer
	// throughout is both.
	throughout
)

// depthOf says where Kafka puts an error. Clients look for each only there.
func depthOf(req kmsg.Request, code int16, ofTopic bool) depth {
	among := func(errs ...*kerr.Error) bool {
		return slices.ContainsFunc(errs, func(e *kerr.Error) bool { return e.Code == code })
	}
	ofPartition := among(kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.TopicAuthorizationFailed,
		kerr.UnstableOffsetCommit, kerr.GroupSubscribedToTopic)
	whole := false
	switch version := req.GetVersion(); kmsg.Key(req.Key()) {
	case kmsg.Fetch:
		whole = version >= 7 && among(kerr.FetchSessionIDNotFound, kerr.InvalidFetchSessionEpoch, kerr.FetchSessionTopicIDError)
	case kmsg.Metadata:
		whole = version >= 13 && among(kerr.RebootstrapRequired)
	case kmsg.OffsetFetch:
		whole = version >= 2 && !ofPartition
	case kmsg.OffsetDelete:
		whole = !ofPartition
	case kmsg.LeaveGroup:
		whole = version < 3 || !among(kerr.UnknownMemberID, kerr.FencedInstanceID)
	case kmsg.AddPartitionsToTxn:
		whole = version >= 4 && among(kerr.ClusterAuthorizationFailed)
	case kmsg.DescribeLogDirs, kmsg.ListPartitionReassignments, kmsg.ConsumerGroupHeartbeat, kmsg.UpdateFeatures:
		whole = true
	case kmsg.ElectLeaders, kmsg.AlterPartitionAssignments, kmsg.DescribeQuorum:
		if !ofTopic {
			return throughout
		}
	case kmsg.FindCoordinator, kmsg.DescribeUserSCRAMCredentials:
		return throughout
	}
	if whole {
		return outer
	}
	return inner
}

// refusal makes the response with which Kafka would fail a request.
type refusal struct {
	code    int16
	message string
	depth   depth
}

// answer returns the response, which shares nothing with the request's bytes.
func (r refusal) answer(req kmsg.Request) kmsg.Response {
	resp := kmsg.Key(req.Key()).Response()
	r.mirror(structOf(resp), structOf(req))
	resp.SetVersion(req.GetVersion())
	switch resp := resp.(type) {
	case *kmsg.DescribeLogDirsResponse:
		if resp.Version < 3 { // only a directory can have an error
			resp.Dirs = []kmsg.DescribeLogDirsResponseDir{{ErrorCode: r.code}}
		}
	case *kmsg.OffsetFetchResponse:
		if r.depth == outer { // from version 8 on, the whole is a group
			for _, g := range req.(*kmsg.OffsetFetchRequest).Groups {
				resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: r.code})
			}
		}
	case *kmsg.AlterUserSCRAMCredentialsResponse:
		seen := map[string]bool{} // a user has one result for all its mechanisms
		resp.Results = slices.DeleteFunc(resp.Results, func(result kmsg.AlterUserSCRAMCredentialsResponseResult) bool {
			repeated := seen[result.User]
			seen[result.User] = true
			return repeated
		})
	case *kmsg.InitProducerIDResponse:
		resp.ProducerID, resp.ProducerEpoch = -1, -1
	case *kmsg.EndTxnResponse:
		resp.ProducerID = -1
	case *kmsg.ApiVersionsResponse:
		if r.code == kerr.UnsupportedVersion.Code {
			resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{{ApiKey: req.Key(), MaxVersion: max(0, resp.Version-1)}}
			resp.Version = 0
			return oldestAPIVersions{resp}
		}
	}
	return resp
}

// oldestAPIVersions stays at version 0, in which clients expect to hear that theirs is too new.
type oldestAPIVersions struct{ *kmsg.ApiVersionsResponse }

func (oldestAPIVersions) SetVersion(int16) {}

// mirror fills in a part of a response from the part of the request that it answers. That is a
// structure, or a bare name or number.
func (r refusal) mirror(out, in reflect.Value) {
	setDefaults(out)
	identified, listed := false, false
	for i := range out.NumField() {
		switch name, field := out.Type().Field(i).Name, out.Field(i); {
		case isAbsent(name) && field.CanInt():
			field.SetInt(-1)
		case name == "Metadata":
			field.Set(reflect.ValueOf(new("")))
		case name == "RecordBatches":
			field.SetBytes([]byte{})
		case isIdentity(name) && in.Kind() != reflect.Struct:
			identified = identified || assign(field, in)
		case name == "User":
			assign(field, in.FieldByName("Name"))
		case isIdentity(name):
			assign(field, in.FieldByName(name))
		case field.Kind() == reflect.Slice && field.Type().Elem().Kind() == reflect.Struct && in.Kind() == reflect.Struct && r.depth != outer:
			r.mirrorList(field, name, in)
			listed = listed || field.Len() > 0 && name != "Entity"
		}
	}
	if code := out.FieldByName("ErrorCode"); code.IsValid() && (!listed || r.depth == throughout) {
		code.SetInt(int64(r.code))
		assign(out.FieldByName("ErrorMessage"), reflect.ValueOf(r.message))
	}
}

// mirrorList gives a response's list an entry for each that the request has.
func (r refusal) mirrorList(list reflect.Value, name string, in reflect.Value) {
	for _, source := range sourcesOf(name) {
		asked := in.FieldByName(source)
		for i := 0; asked.Kind() == reflect.Slice && i < asked.Len(); i++ {
			entry := reflect.New(list.Type().Elem()).Elem()
			r.mirror(entry, asked.Index(i))
			list.Set(reflect.Append(list, entry))
		}
	}
}

// sourcesOf names the lists of a request that a list of its response may answer.
func sourcesOf(list string) []string {
	switch list {
	case "Topics":
		return []string{"Topics", "TopicNames"}
	case "Coordinators":
		return []string{"CoordinatorKeys"}
	case "TransactionStates":
		return []string{"TransactionalIDs"}
	case "Results":
		return []string{"Creations", "Filters", "Users", "Deletions", "Upsertions"}
	case "Configs": // what a topic has, not what was asked for
		return nil
	}
	return []string{list}
}

// isIdentity reports whether a field of a response repeats what was asked about.
func isIdentity(field string) bool {
	switch field {
	case "Topic", "TopicID", "Partition", "Group", "MemberID", "InstanceID", "Key", "TransactionalID", "ProducerID",
		"ResourceType", "ResourceName", "Type", "Name", "User", "EndpointType":
		return true
	}
	return false
}

// isAbsent reports whether a field is -1 beside an error, though kmsg's default is 0.
func isAbsent(field string) bool {
	switch field {
	case "BaseOffset", "Offset", "HighWatermark", "LowWatermark", "NodeID", "Port", "LeaderID":
		return true
	}
	return false
}

// assign sets a field, which may be nullable, and reports whether both exist and fit.
func assign(field, value reflect.Value) bool {
	switch {
	case !field.IsValid() || !value.IsValid():
		return false
	case field.Type() == value.Type():
		field.Set(value)
	case field.Type() == reflect.TypeFor[*string]() && value.Kind() == reflect.String:
		field.Set(reflect.ValueOf(new(value.String())))
	default:
		return false
	}
	return true
}

func setDefaults(v reflect.Value) {
	if d, ok := v.Addr().Interface().(interface{ Default() }); ok {
		d.Default()
	}
}

// asSent returns what a client would decode of a response, which lacks what its version lacks.
func asSent(resp kmsg.Response) kmsg.Response {
	decoded := kmsg.Key(resp.Key()).Response()
	decoded.SetVersion(resp.GetVersion())
	_ = decoded.ReadFrom(resp.AppendTo(nil)) // kmsg reads what it writes
	return decoded
}

// errorsIn returns the distinct names of a response's error codes.
func errorsIn(resp kmsg.Response) (found []string) {
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		if code := v.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 {
			if name := protocol.ErrorName(int16(code.Int())); !slices.Contains(found, name) {
				found = append(found, name)
			}
		}
		for _, list := range lists(v) {
			for i := 0; i < list.Len() && list.Index(i).Kind() == reflect.Struct; i++ {
				walk(list.Index(i))
			}
		}
	}
	walk(structOf(resp))
	return found
}
