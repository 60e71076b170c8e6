package query

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kserve-broker/kserve/base/ids"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/cluster/quorum"
)

// Timeout is how long a question to several nodes waits for one of them before it goes on without that answer.
const Timeout = time.Second

// Query is a question that a node answers about itself. Between processes, the question Q and the
// answer A travel as JSON of at most [quorum.MaxQueryBytes], and an error travels as its text.
type Query[Q, A any] struct {
	// Name must never be reused for another question, since nodes of different releases talk to each other.
	Name string
	// AnyNode lets a node that is only a controller be asked too.
	AnyNode bool
	Answer  func(context.Context, *Node, Q) (A, error)
}

// Served is a [Query] of any type, as a node serves it to other processes.
type Served interface {
	is(name string) bool
	serve(ctx context.Context, n *Node, question []byte) ([]byte, error)
}

// Serve answers a request from another process, which must be one of the given queries.
func Serve(ctx context.Context, n *Node, queries []Served, request []byte) ([]byte, error) {
	name, question, _ := bytes.Cut(request, []byte(" "))
	for _, q := range queries {
		if q.is(string(name)) {
			return q.serve(ctx, n, question)
		}
	}
	return nil, fmt.Errorf("node %d does not know the query %.40q: run the same release on all nodes", n.Config.ID, name)
}

func (q Query[Q, A]) is(name string) bool { return q.Name == name }

func (q Query[Q, A]) serve(ctx context.Context, n *Node, encoded []byte) ([]byte, error) {
	var question Q
	if err := json.Unmarshal(encoded, &question); err != nil {
		return nil, err
	}
	answer, err := q.answerAt(ctx, n, question)
	if err != nil {
		return nil, err
	}
	return json.Marshal(answer)
}

func (q Query[Q, A]) answerAt(ctx context.Context, n *Node, question Q) (answer A, err error) {
	if !q.AnyNode && !n.Config.IsBroker {
		return answer, fmt.Errorf("node %d is only a controller", n.Config.ID)
	}
	return q.Answer(ctx, n, question)
}

// Ask puts the question to one node. The error is [quorum.ErrUnreachable] if that node is down.
func (q Query[Q, A]) Ask(ctx context.Context, p Process, id ids.Node, question Q) (answer A, err error) {
	if n := p.Awake(id); n != nil {
		return q.answerAt(ctx, n, question)
	}
	awake := AwakeNodes(p)
	if len(awake) == 0 || slices.Contains(p.Local(), id) {
		return answer, fmt.Errorf("node %d: %w", id, quorum.ErrUnreachable)
	}
	encoded, err := json.Marshal(question)
	if err == nil {
		encoded, err = bestPlaced(awake, id).Quorum.Query(ctx, id, slices.Concat([]byte(q.Name+" "), encoded))
	}
	if errors.Is(err, quorum.ErrUnreachable) {
		err = fmt.Errorf("node %d: %w", id, err)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &answer)
	}
	return answer, err
}

// bestPlaced picks the local node that a question to another process leaves from, since some local nodes may be cut off.
func bestPlaced(nodes []*Node, to ids.Node) *Node {
	best := nodes[0]
	for _, n := range nodes {
		if n.Quorum.Linked(to) {
			return n
		} else if status, _ := n.Quorum.Status(); n.Quorum.Linked(status.Leader) {
			best = n
		}
	}
	return best
}

// AskAll puts a question to each of some nodes, all at once, and returns the answers that come in time.
func (q Query[Q, A]) AskAll(ctx context.Context, p Process, questions map[ids.Node]Q) map[ids.Node]A {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	return InParallel(questions, func(id ids.Node, question Q) (A, error) { return q.Ask(ctx, p, id, question) })
}

// EveryBroker gives the same question to each registered broker, for [Query.AskAll].
func EveryBroker[Q any](image *metadata.Image, question Q) map[ids.Node]Q {
	questions := map[ids.Node]Q{}
	for _, b := range image.Brokers() {
		questions[b.ID] = question
	}
	return questions
}
