package handlers

// topicRef is a topic as a request names it: by name or by id.
type topicRef struct {
	name string
	id   [16]byte
}

// joinTopics moves the partitions of a topic that a request lists again to its first entry, in
// place. Kafka answers for each topic once, and clients look its answer up by name.
func joinTopics[T, P any](topics []T, parts func(*T) (topicRef, *[]P)) []T {
	if len(topics) < 2 {
		return topics
	}
	joined, first := topics[:0], map[topicRef]int{}
	for i := range topics {
		ref, partitions := parts(&topics[i])
		if at, again := first[ref]; again {
			_, all := parts(&joined[at])
			*all = append(*all, *partitions...)
		} else {
			first[ref], joined = len(joined), append(joined, topics[i])
		}
	}
	return joined
}
