package fleet

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
)

// A figureClass says what a number, boolean or list of the JSON API shows while a broker does not answer.
type figureClass string

const (
	// known figures need no word from the silent broker: they come from the metadata, the process, or a broker that has answered.
	known figureClass = "known"
	// nullable figures are null when they are not known.
	nullable figureClass = "null"
	// flagged figures may lack the silent broker's part, and a flag in the same object then says so.
	flagged figureClass = "flagged"
	// flag is such a flag: true, above 0, or a list of what is missing.
	flag figureClass = "flag"
	// staysNull figures are null when they are not known, which in this test they always or never are.
	staysNull figureClass = "null in other cases"
)

// figures classifies the fields of each schema that a GET route answers with.
var figures = map[string]map[figureClass]string{
	"FaultList":  {known: "faults"},
	"Fault":      {known: "id broker from after times hits acts_on"},
	"ActionList": {known: "actions"},
	"Action":     {known: "broker available permanent"},
	"Identity":   {known: "runs bound advertised"},
	"Overview": {
		known:    "healthy problems cut_off controller topics partitions internal_topics internal_partitions local_nodes",
		nullable: "under_replicated below_minimum offline leader_imbalance", flagged: "faults", flag: "faults_incomplete",
	},
	"FaultInForce": {known: "id nodes from local"},
	"Quorum":       {known: "leader voters", staysNull: "term"},
	"Voter":        {known: "id reachable"},
	"BrokerList":   {known: "total brokers"},
	"Broker": {
		known: "id local reachable leaders preferred replicas", nullable: "size_bytes connections requests bytes_in bytes_out records_in",
	},
	"TopicList": {known: "total topics"},
	"Topic": {
		known:   "internal deletable partitions replication_factor min_insync_replicas under_replicated below_minimum offline tiered",
		flagged: "waiting", flag: "silent_leaders offset_span_partial size_partial", nullable: "offset_span records size_bytes",
		staysNull: "tier_size_bytes tier_backlog_bytes",
		ofTheTier: "tier_partial",
	},
	"PartitionList": {known: "total partitions"},
	"Partition": {
		known: "partition leader leader_epoch min_insync_replicas replicas", nullable: "log_start high_watermark last_stable log_end",
	},
	"WatermarkWait":   {known: "brokers below_minimum waited_ms"},
	"Replica":         {known: "broker leader in_sync eligible reachable", nullable: "log_start log_end lag size_bytes"},
	"ConfigList":      {known: "configs"},
	"Config":          {known: "overridden"},
	"RecordPage":      {flagged: "records at_start at_end scanned skipped remaining", flag: "unavailable"},
	"Record":          {known: "partition offset headers header_count"},
	"RecordBytes":     {known: "size truncated"},
	"UnreadPartition": {known: "partition"},
	"OutcomeList":     {flagged: "records", flag: "unavailable"},
	"Outcome":         {known: "partition offset"},
	"GroupList":       {flagged: "total groups", flag: "incomplete"},
	"GroupSummary": {
		known: "coordinator member_count", nullable: "lag", flag: "lag_partial", staysNull: "topic_count uncommitted_count out_of_range_count",
	},
	"Group": {
		known: "coordinator member_count members total partitions", nullable: "lag", flag: "lag_partial",
		staysNull: "topic_count uncommitted_count out_of_range_count",
	},
	"Member":              {known: "partition_count assignments"},
	"Assignment":          {known: "partitions"},
	"Tasks":               {known: "count names"},
	"GroupPartition":      {known: "partition shared_with", nullable: "out_of_range log_start high_watermark lag", staysNull: "committed"},
	"ClientList":          {flagged: "total clients", flag: "incomplete gaps"},
	"ClientGap":           {known: "broker"},
	"Client":              {known: "connections requests errors brokers"},
	"ClientError":         {known: "partition count"},
	"InstanceList":        {known: "subscriptions", flagged: "total instances", flag: "gaps"},
	"ClientInstance":      {known: "labels pushes interval_ms terminated truncated broker series"},
	"InstanceMetrics":     {known: "total metrics"},
	"ClientMetric":        {known: "labels value"},
	"DelegationTokenList": {known: "total tokens"},
	"DelegationToken":     {known: "renewers expired"},
	"Export":              {known: "includes next_producer_id topics"},
	"Point":               {known: "index"},
	"ExportedTopic":       {known: "replication_factor compacted leader_epochs"},
	"EventList":           {known: "total incomplete events"},
	"TimelineEvent":       {known: "id late partition broker"},
}

// ofTheTier is a flag that only a tiered topic raises.
const ofTheTier figureClass = "flag of the tier"

type apiSchema struct {
	Ref        string `json:"$ref"`
	Type       string
	Nullable   bool
	AllOf      []apiSchema
	Items      *apiSchema
	Properties map[string]apiSchema
}

type apiFile struct {
	Paths map[string]map[string]struct {
		Responses map[string]struct {
			Content map[string]struct{ Schema apiSchema }
		}
	}
	Components struct{ Schemas map[string]apiSchema }
}

// A figureWalk holds answers against the table, and notes which figures it has seen null or raised.
type figureWalk struct {
	t    *testing.T
	file apiFile
	seen map[string]bool
}

func classOf(schema, field string) figureClass {
	for class, fields := range figures[schema] {
		if slices.Contains(strings.Fields(fields), field) {
			return class
		}
	}
	return ""
}

// walk goes through a schema, and through the value if there is one.
func (w *figureWalk) walk(name string, s apiSchema, value any) {
	if s.Ref != "" {
		name = strings.TrimPrefix(s.Ref, "#/components/schemas/")
		s = w.file.Components.Schemas[name]
	}
	for _, part := range s.AllOf {
		w.walk(name, part, value)
	}
	if s.Items != nil {
		items, _ := value.([]any)
		for _, item := range append(items, nil) {
			w.walk(name, *s.Items, item)
		}
	}
	object, _ := value.(map[string]any)
	for field, property := range s.Properties {
		got, present := object[field]
		w.walk(name, property, got)
		if slices.Contains([]string{"integer", "number", "boolean", "array"}, property.Type) {
			w.check(name, field, property, got, present)
		}
	}
}

func (w *figureWalk) check(name, field string, property apiSchema, got any, present bool) {
	class := classOf(name, field)
	switch mayBeNull := class == nullable || class == staysNull; {
	case class == "":
		w.t.Fatalf("%s.%s is not in the table: say what it shows while a broker does not answer", name, field)
	case mayBeNull != property.Nullable, present && got == nil && !mayBeNull:
		w.t.Fatalf("%s.%s is %s in the table, but nullable is %t and it is %v", name, field, class, property.Nullable, got)
	case class == nullable && present && got == nil:
		w.seen[name+"."+field] = true
	case class == flag && present && !slices.Contains([]string{"false", "0", "[]"}, fmt.Sprint(got)):
		w.seen[name+"."+field] = true
	}
}

// eachRoute calls visit with a request for each GET route of the API, and the schema of its answer if that is JSON.
func (w *figureWalk) eachRoute(visit func(path, request string, answer apiSchema)) {
	names := strings.NewReplacer("{topic}", "lone", "{partition}", "0", "{offset}", "0", "{index}", "0")
	queries := map[string]string{"/api/v1/group": "?name=g", "/api/v1/topics/{topic}/outcomes": "?records=0:0"}
	for path, methods := range w.file.Paths {
		get, ok := methods["get"]
		if ok && strings.HasPrefix(path, "/api/v1/") && !strings.HasPrefix(path, "/api/v1/trace") { // A trace has requests, not figures.
			visit(path, "GET "+names.Replace(path)+queries[path], get.Responses["200"].Content["application/json"].Schema)
		}
	}
}

// askAll checks every route of a process. One may refuse for want of the silent broker, but not deny that a thing exists.
func (w *figureWalk) askAll(p *process) {
	w.eachRoute(func(_, request string, schema apiSchema) {
		resp := p.open(request, p.HTTPToken())
		defer resp.Body.Close()
		var answer any
		if schema.Ref != "" || resp.StatusCode != http.StatusOK {
			p.machine.check(json.NewDecoder(resp.Body).Decode(&answer))
		}
		switch resp.StatusCode {
		case http.StatusOK:
			w.walk("", schema, answer)
		case http.StatusServiceUnavailable, http.StatusConflict, http.StatusGatewayTimeout:
			w.walk("", schema, nil)
		default:
			w.t.Errorf("%s: %s %v", request, resp.Status, answer)
		}
	})
}

// withSilentBroker gives a fault to a broker of a cluster that has a record, and a group that reads it. It does so for each broker.
func withSilentBroker(t *testing.T, kind string, story func(w *figureWalk, victim, witness *process), seen map[string]bool) {
	for i := range 2 {
		synctest.Test(t, func(t *testing.T) {
			settings := []string{"offsets.topic.num.partitions=1", "offsets.topic.replication.factor=2"}
			c := inOwnProcesses(newSite(t), protection{protocol: "PLAINTEXT", settings: settings})
			victim, witness := c.processes[i], c.processes[1-i]
			witness.expect(http.StatusCreated, `POST /api/v1/topics {"name":"lone","partitions":1,"replication_factor":1}`, "")
			witness.expect(http.StatusCreated, `POST /api/v1/topics {"name":"wide","partitions":2,"replication_factor":1}`, "")
			witness.expect(http.StatusCreated, `POST /api/v1/topics/lone/records {"key":"k","value":"v","headers":[{"key":"h","value":"v"}]}`, "")
			client := c.client(visitor{}, witness.Addrs()[0])
			var offsets kadm.Offsets
			offsets.AddOffset("lone", 0, 0, -1)
			witness.machine.check(kadm.NewClient(client).CommitAllOffsets(t.Context(), "g", offsets))
			client.Close()

			w := &figureWalk{t: t, seen: seen}
			resp := witness.open("GET /api/v1/openapi.json", "")
			witness.machine.check(json.NewDecoder(resp.Body).Decode(&w.file))
			resp.Body.Close()
			victim.expect(http.StatusCreated, fmt.Sprintf(`POST /api/v1/faults {"kind":%q,"broker":%d}`, kind, i+1), "")
			story(w, victim, witness)
		})
	}
}

func TestEveryFigureSaysWhenABrokerDoesNotAnswer(t *testing.T) {
	for _, kind := range []string{"kill", "pause"} {
		seen := map[string]bool{}
		withSilentBroker(t, kind, func(w *figureWalk, _, witness *process) {
			w.askAll(witness)
			time.Sleep(30 * time.Second) // The controller, if there still is one, fences the broker.
			w.askAll(witness)
		}, seen)
		for name, classes := range figures {
			if classes[flagged] != "" && classes[flag] == "" {
				t.Errorf("%s has flagged figures, but no flag", name)
			}
			for _, field := range strings.Fields(classes[nullable] + " " + classes[flag]) {
				if !seen[name+"."+field] {
					t.Errorf("%s: %s.%s never said that something was not known", kind, name, field)
				}
			}
		}
	}
}

func TestEveryRouteSaysThatItsOwnNodeIsDown(t *testing.T) {
	ofProcess := []string{"faults", "actions", "identity", "events", "clients", "openapi.json"}
	withSilentBroker(t, "kill", func(w *figureWalk, victim, _ *process) {
		w.eachRoute(func(path, request string, _ apiSchema) {
			if slices.Contains(ofProcess, strings.TrimPrefix(path, "/api/v1/")) {
				victim.expect(http.StatusOK, request, victim.HTTPToken())
			} else {
				victim.expect(http.StatusServiceUnavailable, request, victim.HTTPToken(), nodeDown)
			}
		})
	}, nil)
}
