package api

import (
	_ "embed"
	"net/http"
)

const specPath = "/api/v1/openapi.json"

//go:embed openapi.json
var spec []byte

// route is one operation of openapi.json.
type route struct {
	method, path string
	query        []string // the parameters that it takes
	// serve returns an error only if it has not begun to answer.
	serve func(http.ResponseWriter, *http.Request) error

	// static says that the answer does not depend on the process, and is given even before that has started.
	static bool
	// aboutProcess says that the route is about the process itself, or what it has seen, and not about the cluster.
	// It works while the process's node is down.
	aboutProcess bool
	// undoesFault says that the route is needed to end a fault of one of the process's nodes.
	undoesFault bool
}

func (h *Handler) routes() []route {
	const record = "/api/v1/topics/{topic}/partitions/{partition}/records/{offset}"
	checksum := []string{"checksum"}
	return []route{
		{method: "GET", path: "/api/v1/faults", serve: h.listFaults, aboutProcess: true, undoesFault: true},
		{method: "POST", path: "/api/v1/faults", serve: h.inject, aboutProcess: true},
		{method: "DELETE", path: "/api/v1/faults", serve: h.healAll, aboutProcess: true, undoesFault: true},
		{method: "DELETE", path: "/api/v1/faults/{id}", serve: h.heal, aboutProcess: true, undoesFault: true},
		{method: "GET", path: "/api/v1/actions", serve: h.listActions, aboutProcess: true},
		{method: "POST", path: "/api/v1/brokers/{id}/restart", serve: h.restart, aboutProcess: true, undoesFault: true},
		{method: "POST", path: "/api/v1/topics/{topic}/partitions/{partition}/leader", serve: h.moveLeader},
		{method: "POST", path: "/api/v1/reset", serve: h.reset, aboutProcess: true},
		{method: "PUT", path: "/api/v1/advertised", serve: h.advertise},
		{method: "GET", path: "/api/v1/trace", query: traceParameters(), serve: h.trace, aboutProcess: true},
		{method: "GET", path: specPath, serve: serveSpec, static: true},

		{method: "POST", path: "/api/v1/traces", query: traceParameters(), serve: h.beginPolledTrace, aboutProcess: true},
		{method: "GET", path: "/api/v1/traces/{id}", serve: h.pollTrace, aboutProcess: true},
		{method: "DELETE", path: "/api/v1/traces/{id}", serve: h.endPolledTrace, aboutProcess: true},
		{method: "GET", path: metricsPath, serve: h.scrape, aboutProcess: true},

		{method: "GET", path: "/api/v1/topics/{topic}/records", query: browseParameters(), serve: h.limited(h.browse)},
		{method: "POST", path: "/api/v1/topics/{topic}/records", serve: h.limited(h.produce)},
		{method: "GET", path: "/api/v1/topics/{topic}/outcomes", query: []string{"records", "cursor"}, serve: h.limited(h.showOutcomes)},
		{method: "GET", path: record, query: checksum, serve: h.limited(h.showRecord)},
		{method: "GET", path: record + "/key", query: checksum, serve: h.limited(h.downloadKey)},
		{method: "GET", path: record + "/value", query: checksum, serve: h.limited(h.downloadValue)},
		{method: "GET", path: record + "/headers/{index}", query: checksum, serve: h.limited(h.downloadHeader)},

		{method: "GET", path: "/api/v1/clients", query: paged("search"), serve: h.listClients, aboutProcess: true},
		{method: "GET", path: "/api/v1/telemetry", query: paged("search"), serve: h.listInstances},
		{method: "GET", path: "/api/v1/telemetry/{instance}", query: paged("search"), serve: h.listInstanceMetrics},
		{method: "GET", path: "/api/v1/events", query: paged("topic"), serve: h.listEvents, aboutProcess: true},

		{method: "GET", path: "/api/v1/cluster", serve: h.showCluster},
		{method: "GET", path: "/api/v1/identity", serve: h.identify, aboutProcess: true, undoesFault: true},
		{method: "GET", path: "/api/v1/brokers", query: paged(), serve: h.listBrokers},
		{method: "GET", path: "/api/v1/delegation-tokens", query: paged("search"), serve: h.listDelegationTokens},
		{method: "GET", path: "/api/v1/topics", query: paged("search", "internal", "unhealthy"), serve: h.listTopics},
		{method: "POST", path: "/api/v1/topics", serve: h.createTopic},
		{method: "GET", path: "/api/v1/topics/{topic}", serve: h.showTopic},
		{method: "DELETE", path: "/api/v1/topics/{topic}", serve: h.deleteTopic},
		{method: "GET", path: "/api/v1/topics/{topic}/partitions", query: paged(), serve: h.listPartitions},
		{method: "POST", path: "/api/v1/topics/{topic}/partitions", serve: h.addPartitions},
		{method: "GET", path: "/api/v1/topics/{topic}/configs", serve: h.listConfigs},
		{method: "PATCH", path: "/api/v1/topics/{topic}/configs", serve: h.configure},

		// A group's name stays out of the path, where a name such as ".." would not survive.
		{method: "GET", path: "/api/v1/groups", query: paged("search"), serve: h.listGroups},
		{method: "GET", path: "/api/v1/group", query: paged("name", "member_offset"), serve: h.showGroup},
		{method: "DELETE", path: "/api/v1/group", query: []string{"name"}, serve: h.deleteGroup},
		{method: "POST", path: "/api/v1/group/reset", serve: h.resetGroup},

		{method: "GET", path: "/api/v1/export", query: []string{"term", "index"}, serve: h.export},
		{method: "PUT", path: "/api/v1/export/hold", serve: h.holdCommits},
	}
}

// Routes lists the routes behind the guard, each as METHOD PATH.
func Routes() []string {
	var all []string
	for _, r := range new(Handler).routes() {
		all = append(all, r.method+" "+r.path)
	}
	return all
}

func serveSpec(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(spec) // A write fails only if the caller has gone.
	return nil
}
