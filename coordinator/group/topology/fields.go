package topology

import "github.com/kserve-broker/kserve/coordinator/flexible"

// Fields codes the topology as Kafka's StreamsGroupTopologyValue. That has lists for regular expressions, which stay
// empty because no heartbeat may use them.
func (t *Topology) Fields(c *flexible.Codec) {
	c.Int32(&t.Epoch)
	flexible.Array(c, &t.Subtopologies, codeSubtopology)
	c.End()
}

func codeSubtopology(c *flexible.Codec, s *Subtopology) {
	var expressions []string
	c.String(&s.ID)
	flexible.Array(c, &s.Sources, (*flexible.Codec).String)
	flexible.Array(c, &expressions, (*flexible.Codec).String)
	flexible.Array(c, &s.Changelogs, codeInternalTopic)
	flexible.Array(c, &s.RepartitionSinks, (*flexible.Codec).String)
	flexible.Array(c, &s.RepartitionSources, codeInternalTopic)
	flexible.Array(c, &s.CopartitionGroups, codeCopartitionGroup)
	c.End()
}

func codeInternalTopic(c *flexible.Codec, t *InternalTopic) {
	c.String(&t.Name)
	c.Int32(&t.Partitions)
	c.Int16(&t.ReplicationFactor)
	flexible.Array(c, &t.Configs, CodeKeyValue)
	c.End()
}

func codeCopartitionGroup(c *flexible.Codec, g *CopartitionGroup) {
	var expressions []int16
	flexible.Array(c, &g.Sources, (*flexible.Codec).Int16)
	flexible.Array(c, &expressions, (*flexible.Codec).Int16)
	flexible.Array(c, &g.RepartitionSources, (*flexible.Codec).Int16)
	c.End()
}

// CodeKeyValue codes a pair as all records of streams groups have it.
func CodeKeyValue(c *flexible.Codec, pair *KeyValue) {
	c.String(&pair.Key)
	c.String(&pair.Value)
	c.End()
}
