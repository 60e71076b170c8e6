package coordinator

// Peek calls look with a shard's machine, which look must not change. It reports false unless the shard is loaded. Unlike
// [Run] it waits neither for a load nor for a commit, so what look sees may not be committed yet.
func Peek[M Machine](r *Runtime[M], at Shard, look func(M, *Event)) bool {
	s := r.shardAt(at)
	return s != nil && s.run(func(e *Event) { look(s.machine.(M), e) })
}
