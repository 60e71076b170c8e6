package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/browse"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/internal/observe/trace"
)

// TestTheOpenAPIFileNamesWhatExists holds the names. The compatibility tests hold real requests and
// answers against the schemas.
func TestTheOpenAPIFileNamesWhatExists(t *testing.T) {
	var file struct {
		Paths      map[string]map[string]struct{ Parameters []struct{ Name, In string } }
		Components struct{ Schemas map[string]schema }
	}
	if err := json.Unmarshal(spec, &file); err != nil {
		t.Fatal(err)
	}
	described, served := map[string][]string{}, map[string][]string{"GET /healthz": nil, "GET /readyz": nil}
	for path, methods := range file.Paths {
		for method, operation := range methods {
			var query []string
			for _, p := range operation.Parameters {
				if p.In == "query" {
					query = append(query, p.Name)
				}
			}
			described[strings.ToUpper(method)+" "+path] = query
		}
	}
	for _, r := range new(Handler).routes() {
		served[r.method+" "+r.path] = r.query
	}
	if !reflect.DeepEqual(described, served) {
		t.Errorf("described: %q\nserved: %q", described, served)
	}

	walk := schemaWalk{t, file.Components.Schemas, map[string]bool{}}
	for _, body := range []reflect.Type{
		reflect.TypeFor[Failure](), reflect.TypeFor[FaultList](), reflect.TypeFor[NewLeader](), reflect.TypeFor[Advertised](),
		reflect.TypeFor[trace.Event](), reflect.TypeFor[NewRecord](), reflect.TypeFor[inspect.Overview](),
		reflect.TypeFor[inspect.BrokerList](), reflect.TypeFor[inspect.TopicList](), reflect.TypeFor[admin.NewTopic](),
		reflect.TypeFor[inspect.PartitionList](), reflect.TypeFor[inspect.ConfigList](), reflect.TypeFor[admin.ConfigChange](),
		reflect.TypeFor[browse.RecordPage](), reflect.TypeFor[admin.Produced](), reflect.TypeFor[inspect.GroupList](),
		reflect.TypeFor[inspect.Group](), reflect.TypeFor[admin.OffsetReset](), reflect.TypeFor[admin.ResetOutcome](),
		reflect.TypeFor[inspect.InstanceList](), reflect.TypeFor[inspect.InstanceMetrics](),
		reflect.TypeFor[inspect.ClientList](), reflect.TypeFor[inspect.EventList](), reflect.TypeFor[inspect.Export](),
		reflect.TypeFor[inspect.CommitHold](), reflect.TypeFor[ActionList](), reflect.TypeFor[browse.OutcomeList](), reflect.TypeFor[admin.PartitionCount](), reflect.TypeFor[PolledTrace](),
		reflect.TypeFor[ResetOptions](), reflect.TypeFor[Identity](), reflect.TypeFor[inspect.DelegationTokenList](),
	} {
		walk.compare(body.Name(), body)
	}
	for name := range walk.schemas {
		if !walk.seen[name] {
			t.Errorf("schema %s describes no body", name)
		}
	}
}

type schema struct {
	Ref        string `json:"$ref"`
	AllOf      []schema
	Items      *schema
	Required   []string
	Properties map[string]schema
}

// named returns the schema that this one refers to, itself or as a list, or "".
func (s schema) named() string {
	switch {
	case s.Items != nil:
		return s.Items.named()
	case len(s.AllOf) == 1:
		return s.AllOf[0].named()
	}
	return strings.TrimPrefix(s.Ref, "#/components/schemas/")
}

// A schemaWalk holds types against schemas, and their fields against the schemas that those refer to.
type schemaWalk struct {
	t       *testing.T
	schemas map[string]schema
	seen    map[string]bool
}

func (w schemaWalk) compare(name string, body reflect.Type) {
	for body.Kind() == reflect.Pointer || body.Kind() == reflect.Slice {
		body = body.Elem()
	}
	w.seen[name] = true
	described, required, always := w.schemas[name], map[string]bool{}, map[string]bool{}
	for property := range described.Properties {
		required[property] = slices.Contains(described.Required, property)
	}
	for _, field := range reflect.VisibleFields(body) {
		property, omit, _ := strings.Cut(field.Tag.Get("json"), ",")
		if !field.IsExported() || field.Anonymous {
			continue
		}
		always[property] = omit == ""
		if inner := described.Properties[property].named(); inner != "" {
			w.compare(inner, field.Type)
		}
	}
	if !maps.Equal(required, always) {
		w.t.Errorf("%s, with what is required:\ndescribed: %v\nserved:    %v", name, required, always)
	}
}
