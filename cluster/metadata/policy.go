package metadata

import "math"

// Policy says what a reset and a backup do with one kind of state. A restore brings back what the backup has.
type Policy struct {
	Reset  ResetPolicy
	Backup BackupPolicy
}

// ResetPolicy says what a reset does with one kind of state. Whatever it says of a topic, the topic's records are deleted.
type ResetPolicy int8

const (
	// ResetKeeps leaves it as it is.
	ResetKeeps ResetPolicy = iota + 1
	// ResetReverts makes it what the wanted state says, and deletes it if the wanted state lacks it.
	ResetReverts
	// ResetDeletesIfAllowed deletes a topic, but keeps it if delete.topic.enable is false.
	ResetDeletesIfAllowed
)

// BackupPolicy says what a backup does with one kind of state.
type BackupPolicy int8

const (
	// BackupOmits leaves it out, as it would be wrong or meaningless in another cluster.
	BackupOmits BackupPolicy = iota + 1
	// BackupCopies stores its records as they are.
	BackupCopies
	// BackupDescribes stores it in the backup's own form, from which a restore makes records for the new cluster.
	BackupDescribes
	// BackupExtractsOffsets stores only the committed offsets, or the share groups' state, that a topic's records amount to.
	BackupExtractsOffsets
)

// policies has a row for every internal topic and for every kind of metadata record.
var policies = struct {
	internalTopics []topicPolicy
	records        [math.MaxInt8 + 1]Policy
}{
	internalTopics: []topicPolicy{
		{OffsetsTopic, Policy{ResetDeletesIfAllowed, BackupExtractsOffsets}},
		// A producer that has an id writes without looking for its coordinator. If a reset deleted this topic,
		// nothing would create it again, and the producer would retry for ever. A restore aborts open transactions.
		{TransactionsTopic, Policy{ResetKeeps, BackupOmits}},
		{ShareStateTopic, Policy{ResetDeletesIfAllowed, BackupExtractsOffsets}},
	},
	records: [math.MaxInt8 + 1]Policy{
		kindTopic:           {ResetReverts, BackupDescribes},
		kindPartition:       {ResetReverts, BackupDescribes},
		kindBrokerOverrides: {ResetReverts, BackupCopies}, // A backup has only the defaults for all brokers.
		kindGroupOverrides:  {ResetReverts, BackupCopies},
		kindACL:             {ResetReverts, BackupCopies},
		kindCredential:      {ResetReverts, BackupCopies},
		kindQuota:           {ResetReverts, BackupCopies},
		kindSubscription:    {ResetReverts, BackupCopies},
		kindFeature:         {ResetReverts, BackupCopies},
		kindCounters:        {ResetKeeps, BackupDescribes}, // Running clients still hold their producer ids.

		// Tokens last for days at most, and a restore must not bring back one that has since been revoked.
		kindDelegationToken: {ResetReverts, BackupOmits},

		// A reset deletes a tiered topic with its tier. A backup reads the tier's records through the leaders.
		kindTier:      {ResetKeeps, BackupOmits},
		kindTierOwner: {ResetKeeps, BackupOmits},

		// These are about this cluster's own nodes and history.
		kindBroker:      {ResetKeeps, BackupOmits},
		kindSecurity:    {ResetKeeps, BackupOmits},
		kindFormat:      {ResetKeeps, BackupOmits},
		kindTerm:        {ResetKeeps, BackupOmits},
		kindLineage:     {ResetKeeps, BackupOmits},
		kindControllers: {ResetKeeps, BackupOmits},

		// These leave nothing in an image.
		kindTopicRemoved:           {ResetKeeps, BackupOmits},
		kindBrokerRemoved:          {ResetKeeps, BackupOmits},
		kindDelegationTokenRemoved: {ResetKeeps, BackupOmits},
	},
}

type topicPolicy struct {
	name string
	Policy
}

// TopicPolicy returns the policy for a topic, which may be an internal one or a user's.
func TopicPolicy(name string) Policy {
	for _, t := range policies.internalTopics {
		if t.name == name {
			return t.Policy
		}
	}
	return Policy{ResetReverts, BackupCopies}
}

// RecordPolicy returns the policy for a record's kind.
func RecordPolicy(r Record) Policy { return policies.records[r.kind()] }

// RecordKinds returns an empty record of every kind, so that a package that carries out a policy can check that it misses none.
func RecordKinds() (records []Record) {
	for k := range kind(math.MaxInt8) {
		if r := newRecord(k); r != nil {
			records = append(records, r)
		}
	}
	return records
}
