package web

import "context"

// Access says whether the cluster's security lets callers in without a token.
type Access int8

const (
	// Closed means that the cluster is secured, so that a token is needed.
	Closed Access = iota
	// Unknown says that the process cannot tell whether the cluster is secured, so that it needs a token too.
	Unknown
	// NotStarted is Unknown for a process that is starting or stopping, where a token would not help either.
	NotStarted
	// Open means that nothing in the cluster is secured.
	Open
)

// Verdict is an [Access] and, unless that is Open, the reason. Anybody may be told the reason.
type Verdict struct {
	Access Access
	Reason string
	// Outage is set if the access is Unknown because the process's node is down. The guard's error wraps it.
	Outage error
}

// Tokens are the bearer tokens of one process. An empty token matches no request.
type Tokens struct {
	// API is good for every route, and Metrics only for [Guard.MetricsPath].
	API, Metrics string
}

// Security is the security of the whole cluster, which may change at any time.
type Security interface {
	// Known goes by what the process has heard so far. It does not wait.
	Known() Verdict
	// Current is Open only if nothing that the cluster had committed before the call secures it. It may wait a few seconds.
	Current(ctx context.Context) Verdict
	// Tokens returns the process's tokens. It has both whenever a verdict may be other than Open.
	Tokens() Tokens
}
