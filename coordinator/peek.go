package coordinator

// Peek shows a shard's machine to an onlooker, and reports false unless the shard is loaded. Unlike
// [Run] it never waits, so what it shows may not be committed yet. look must change nothing.
func Peek[M Machine](r *Runtime[M], at Shard, look func(M, *Event)) bool {
	r.mu.Lock()
	s := r.shards[int32(at)]
	r.mu.Unlock()
	if s == nil {
		return false
	}
	select {
	case <-s.loaded:
		return s.run(func(e *Event) { look(s.machine.(M), e) })
	default:
		return false
	}
}

// ShardAmong returns the shard that a key belongs to, in a topic of that many partitions.
func ShardAmong(key string, partitions int32) Shard { return Shard(partitionOf(key, partitions)) }
