package config

// DeadLetterEnable is the topic setting that lets share groups write dead letters to a topic.
const DeadLetterEnable = "errors.deadletterqueue.group.enable"

const (
	deadLetterCreate = "errors.deadletterqueue.auto.create.topics.enable"
	deadLetterPrefix = "errors.deadletterqueue.topic.name.prefix"
)

var deadLetterSettings = []setting{
	{name: deadLetterCreate, kind: boolean, def: "false", dynamic: true, byName: true,
		doc: "Whether a share group's dead-letter topic is created when it is first needed."},
	{name: deadLetterPrefix, kind: text, def: "dlq.", dynamic: true, byName: true,
		doc: "What the names of dead-letter topics must start with. If it is empty, any name will do."},
}

// DeadLetters says which topics share groups may use for dead letters (KIP-1191).
type DeadLetters struct {
	TopicPrefix  string
	CreateTopics bool
}

// DeadLetters works out this broker's rules for dead-letter topics.
func (n *Node) DeadLetters(d Dynamic) DeadLetters {
	s := scope{node: n, dynamic: d}
	return DeadLetters{TopicPrefix: s.get(deadLetterPrefix).text, CreateTopics: s.get(deadLetterCreate).on}
}
