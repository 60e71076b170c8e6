package inspect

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

// patience is how long a survey waits for a node before it goes on without it.
const patience = time.Second

// query is a question that a node answers about itself. Between processes, the question Q and the
// answer A travel as JSON of at most [quorum.MaxQueryBytes], and an error as its text.
type query[Q, A any] struct {
	// name is never reused, since nodes of different releases talk to each other.
	name string
	// anyNode lets a node that is only a controller be asked too.
	anyNode bool
	answer  func(context.Context, *Node, Q) (A, error)
}

// served is a query as another process asks it.
type served interface {
	is(name string) bool
	serve(ctx context.Context, n *Node, question []byte) ([]byte, error)
}

// allQueries lists what another process may ask.
func allQueries() []served {
	return slices.Concat(
		[]served{kafkaQuery, clientsQuery, appliedQuery, holdQuery, runQuery},
		recordQueries(),
		groupQueries(),
		[]served{standingQuery, workloadQuery, holdingQuery, replicaQuery, configQuery, deletionQuery, faultsQuery, watermarkQuery},
	)
}

// Answer answers a query from another process.
func (n *Node) Answer(ctx context.Context, request []byte) ([]byte, error) {
	name, question, _ := bytes.Cut(request, []byte(" "))
	for _, q := range allQueries() {
		if q.is(string(name)) {
			return q.serve(ctx, n, question)
		}
	}
	return nil, fmt.Errorf("node %d does not know the query %.40q: run the same release on all nodes", n.Config.ID, name)
}

func (q query[Q, A]) is(name string) bool { return q.name == name }

func (q query[Q, A]) serve(ctx context.Context, n *Node, encoded []byte) ([]byte, error) {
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

func (q query[Q, A]) answerAt(ctx context.Context, n *Node, question Q) (answer A, err error) {
	if !q.anyNode && !n.Config.IsBroker {
		return answer, fmt.Errorf("node %d is only a controller", n.Config.ID)
	}
	return q.answer(ctx, n, question)
}

// ask puts the question to one node. The error is [quorum.ErrUnreachable] if that is down.
func (q query[Q, A]) ask(ctx context.Context, c *Cluster, id ids.Node, question Q) (answer A, err error) {
	if n := c.Awake(id); n != nil {
		return q.answerAt(ctx, n, question)
	}
	awake := c.awake()
	if len(awake) == 0 || slices.Contains(c.Local(), id) {
		return answer, fmt.Errorf("node %d: %w", id, quorum.ErrUnreachable)
	}
	encoded, err := json.Marshal(question)
	if err == nil {
		encoded, err = bestPlaced(awake, id).Quorum.Query(ctx, id, slices.Concat([]byte(q.name+" "), encoded))
	}
	if errors.Is(err, quorum.ErrUnreachable) {
		err = fmt.Errorf("node %d: %w", id, err)
	}
	if err == nil {
		err = json.Unmarshal(encoded, &answer)
	}
	return answer, err
}

// bestPlaced picks the local node that a question to another process leaves from, as some may be cut off.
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

// askAll puts a question to each of some nodes, all at once, and returns the answers that come in time.
func (q query[Q, A]) askAll(ctx context.Context, c *Cluster, questions map[ids.Node]Q) map[ids.Node]A {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return inParallel(questions, func(id ids.Node, question Q) (A, error) { return q.ask(ctx, c, id, question) })
}

// everyBroker gives one question to each registered broker, for a survey.
func everyBroker[Q any](image *metadata.Image, question Q) map[ids.Node]Q {
	questions := map[ids.Node]Q{}
	for _, b := range image.Brokers() {
		questions[b.ID] = question
	}
	return questions
}
