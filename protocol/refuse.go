package protocol

import (
	"reflect"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Refuse returns the response with which Kafka fails a whole request: it repeats what the request names, and has the error
// wherever clients look for it. The response shares no memory with the request's frame.
//
// Of the error's subject, Refuse asks only whether it has a topic, because some APIs keep a topic's error off the top level.
func (t Table) Refuse(req kmsg.Request, e ResponseError) kmsg.Response {
	r := errorResponseBuilder{e.Code, e.Message, t.placeError(req, e)}
	resp := kmsg.Key(req.Key()).Response()
	r.mirror(structOf(resp), entriesOf(req))
	resp.SetVersion(req.GetVersion())
	switch resp := resp.(type) {
	case *kmsg.DescribeLogDirsResponse:
		if resp.Version < 3 { // Only a directory can have an error.
			resp.Dirs = []kmsg.DescribeLogDirsResponseDir{{ErrorCode: r.code}}
		}
	case *kmsg.OffsetFetchResponse:
		if r.place == atTop { // From version 8 on, each group has what used to be the top level.
			for _, g := range req.(*kmsg.OffsetFetchRequest).Groups {
				resp.Groups = append(resp.Groups, kmsg.OffsetFetchResponseGroup{Group: g.Group, ErrorCode: r.code})
			}
		}
	case *kmsg.DescribeShareGroupOffsetsResponse:
		if r.place == atTop { // As with OffsetFetch, each group stands in for the top level.
			for _, g := range req.(*kmsg.DescribeShareGroupOffsetsRequest).Groups {
				resp.Groups = append(resp.Groups, kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: g.GroupID, ErrorCode: r.code})
			}
		}
	case *kmsg.AlterUserSCRAMCredentialsResponse:
		seen := map[string]bool{} // A user has one result for all its mechanisms.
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

// entriesOf returns a request as a structure whose lists are nested like those of its response. That is the request itself,
// except for AlterReplicaLogDirs, which groups its topics by directory.
func entriesOf(req kmsg.Request) reflect.Value {
	moves, ok := req.(*kmsg.AlterReplicaLogDirsRequest)
	if !ok {
		return structOf(req)
	}
	var all kmsg.AlterReplicaLogDirsRequestDir
	for _, dir := range moves.Dirs {
		all.Topics = append(all.Topics, dir.Topics...)
	}
	return reflect.ValueOf(all)
}

// RefusesByEntry reports whether [Table.Refuse] puts an error only in the entries, so that other entries could succeed beside them.
func (t Table) RefusesByEntry(req kmsg.Request, e ResponseError) bool {
	return t.placeError(req, e) == inEntries
}

func (t Table) placeError(req kmsg.Request, e ResponseError) errorPlace {
	if place := t[kmsg.Key(req.Key())].placeError; place != nil {
		return place(req.GetVersion(), e)
	}
	return inEntries
}

// oldestAPIVersions is a response that stays at version 0, in which clients expect to hear that their version is too new.
type oldestAPIVersions struct{ *kmsg.ApiVersionsResponse }

func (oldestAPIVersions) SetVersion(int16) {}

// errorResponseBuilder fills in a response by reflection. It relies on a field's name meaning the same in all of kmsg.
type errorResponseBuilder struct {
	code    int16
	message string // empty for null
	place   errorPlace
}

// mirror fills in a structure of a response from the part of the request that it answers. That part is a
// structure, or a bare name or number.
func (r errorResponseBuilder) mirror(out, in reflect.Value) {
	SetDefaults(out)
	if r.place == atBoth && r.setError(out) {
		r.message = "" // The entries do not repeat the message of the top level.
	}
	identified, listed := false, false
	for i := range out.NumField() {
		switch name, field := out.Type().Field(i).Name, out.Field(i); {
		case isAbsent(out.Type(), name) && field.CanInt():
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
		case name == "Configs": // These are a resource's settings, and no echo of the request. Kafka's list is empty, not null.
			field.Set(reflect.MakeSlice(field.Type(), 0, 0))
		case listsStructs(field.Type()) && in.Kind() == reflect.Struct && r.place != atTop:
			r.mirrorList(field, name, in)
			listed = listed || field.Len() > 0 && name != "Entity"
		}
	}
	if !listed {
		r.setError(out)
	}
}

// setError gives a structure the error if it has a field for one, and reports whether it has taken the message too.
func (r errorResponseBuilder) setError(out reflect.Value) bool {
	assign(out.FieldByName("ErrorCode"), reflect.ValueOf(r.code))
	return r.message != "" && assign(out.FieldByName("ErrorMessage"), reflect.ValueOf(r.message))
}

// mirrorList gives a response's list an entry for each that the request has.
func (r errorResponseBuilder) mirrorList(list reflect.Value, name string, in reflect.Value) {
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
	case "Groups":
		return []string{"Groups", "GroupIDs"}
	case "Coordinators":
		return []string{"CoordinatorKeys"}
	case "TransactionStates":
		return []string{"TransactionalIDs"}
	case "Results":
		return []string{"Creations", "Filters", "Users", "Deletions", "Upsertions"}
	}
	return []string{list}
}

// isIdentity reports whether a field of a response repeats what was asked about.
func isIdentity(field string) bool {
	switch field {
	case "Topic", "TopicID", "Partition", "Group", "MemberID", "InstanceID", "Key", "TransactionalID", "ProducerID",
		"GroupID", "ResourceType", "ResourceName", "Type", "Name", "User", "EndpointType":
		return true
	}
	return false
}

// isAbsent reports whether a field is -1 beside an error, though kmsg's default is 0.
func isAbsent(owner reflect.Type, field string) bool {
	switch field {
	case "BaseOffset", "Offset", "HighWatermark", "LowWatermark", "NodeID", "Port", "LeaderID":
		return true
	case "StartOffset": // The share coordinator's answers leave it at 0.
		return owner == reflect.TypeFor[kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition]()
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
