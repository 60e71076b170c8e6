package backup

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kserve-broker/kserve/base/objstore"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/observe/inspect"
	"github.com/kserve-broker/kserve/protocol/record"
)

// maxRounds bounds how often a run chooses new ends for the logs and copies up to them. Each round has less to read
// than the one before.
const maxRounds = 10

var errRaced = errors.New("another backup has finished at the same URL meanwhile, so this one is given up: run one at a time")

// Options are the choices of a backup.
type Options struct {
	// Keep is how many generations are left afterwards. With 0, nothing is deleted.
	Keep int
	// TakeOver lets a cluster add to backups that are not of its own history, if their newest generation has this
	// number.
	TakeOver int
	// GiveUp lists generations that may be pruned even though they have records that the cluster has lost.
	GiveUp []int
}

// Taken is the outcome of a backup. Its JSON form is offered to users.
type Taken struct {
	Summary
	// CopiedBytes is how much of the records had to be stored this time.
	CopiedBytes int64 `json:"copied_bytes"`
	// Pruned lists the generations that were deleted.
	Pruned []int `json:"pruned"`
	// Spared lists the generations that Keep does not delete, since they have records that the cluster has lost.
	Spared []int    `json:"spared"`
	Notes  []string `json:"notes"`
}

// job is one run of a backup. Only the fields behind its mutex change while workers run.
type job struct {
	source   *source
	store    objstore.Store
	progress *Progress
	codecs   *record.Codecs
	commits  commitWatch

	catalog *catalog
	run     run
	// first is the cluster as the run found it. Every later export must be of the same cluster's history.
	first *manifest
	// parent is the newest generation that can be read, or nil.
	parent       *manifest
	parentTopics map[topicID]*topic
	// leftHistory says that the cluster's history does not include the parent, so the cluster may lack anything that
	// the parent has.
	leftHistory bool
	// shareChunks says that the parent is the only newest generation. No prune can be deleting its chunks, so this run
	// may reuse them.
	shareChunks bool
	// unfinished maps the content name of each chunk that a failed run has stored for the same generation to that run.
	unfinished map[string]run

	mu     sync.Mutex
	stored map[string]run
	copied int64
}

// Take adds a generation to the store, with the cluster as it is now. If it fails, every generation in the store is still whole.
func Take(ctx context.Context, from Source, store objstore.Store, o Options, progress *Progress) (Taken, error) {
	j := &job{source: newSource(from), store: store, progress: progress, codecs: record.NewCodecs()}
	j.commits.job = j
	notes, err := j.begin(ctx, o)
	if err != nil {
		return Taken{}, err
	}
	m, err := j.copyAll(ctx)
	if err != nil {
		return Taken{}, err
	}
	m.Spared = slices.DeleteFunc(spared(j.parent, m, j.leftHistory), func(number int) bool {
		return slices.Contains(o.GiveUp, number) || len(j.catalog.numbered(number)) == 0
	})
	if err := j.publish(ctx, m); err != nil {
		return Taken{}, err
	}
	taken := Taken{j.catalog.summary(m), j.copied, []int{}, append([]int{}, m.Spared...), append([]string{}, notes...)}
	switch {
	case o.Keep == 0:
	case m.History.Term == "":
		taken.Notes = append(taken.Notes,
			"nothing is pruned until all nodes run this release, since only then can a copy of the cluster be told from it")
	default:
		pruned, err := prune(ctx, store, m.generation, o.Keep, m.Spared)
		if err != nil {
			return taken, fmt.Errorf("generation %d is whole, but --keep cannot be carried out: %w", m.generation, err)
		}
		taken.Pruned = append(taken.Pruned, pruned...)
		taken.Losses = slices.DeleteFunc(taken.Losses, func(l Loss) bool { return slices.Contains(pruned, l.Generation) })
	}
	return taken, nil
}

// begin prepares the run. It writes nothing until it knows that this cluster may add to the URL.
func (j *job) begin(ctx context.Context, o Options) (notes []string, err error) {
	began := time.Now().UTC().Truncate(time.Second)
	export, err := j.source.Export(ctx, inspect.Point{}) // There is no retry, so that a wrong address or token fails at once.
	if err != nil {
		return nil, err
	}
	if err := j.source.checkSameCluster(ctx); err != nil {
		return nil, err
	}
	j.catalog, err = openCatalog(ctx, j.store)
	if err != nil {
		return nil, err
	}
	j.parent, notes, err = j.catalog.parent(ctx)
	if err != nil {
		return nil, err
	}
	if j.parent != nil {
		export, err = j.source.exportSince(ctx, j.parent.History, export.History)
		if err != nil {
			return nil, err
		}
	}
	first, transactions, err := manifestOf(export)
	if err != nil {
		return nil, err
	}
	first.Began = began
	j.first = first
	j.commits.watch(transactions)
	newest := j.catalog.newest()
	for _, number := range o.GiveUp {
		if number < 1 || number > newest {
			return nil, fmt.Errorf("there is no generation %d to give up: kserve restore --list shows those that there are", number)
		}
	}
	j.run = newRun(newest + 1)
	if j.parent != nil {
		if err := checkMayAdd(j.parent, first, export.Includes, newest, o.TakeOver); err != nil {
			return nil, err
		}
		j.leftHistory = !export.Includes && checkContinues(j.parent, first, export.Includes) != nil
		j.parentTopics = j.parent.topicsByID()
		j.shareChunks = j.parent.generation == newest && len(j.catalog.numbered(newest)) == 1
	}
	if err := j.catalog.raiseFormat(ctx); err != nil {
		return nil, err
	}
	return notes, j.findStored(ctx)
}

func (j *job) findStored(ctx context.Context) (err error) {
	j.stored, err = listChunks(ctx, j.store)
	j.unfinished = map[string]run{}
	for name, by := range j.stored {
		content, whole := strings.CutSuffix(name, by.chunkSuffix())
		if whole && by.number() == j.run.number() {
			j.unfinished[content] = by
		}
	}
	return err
}

// runFor returns the run whose name a new chunk gets: a failed run that has stored the same content, or else this one.
func (j *job) runFor(content string) run {
	if by, found := j.unfinished[content]; found {
		return by
	}
	return j.run
}

func (j *job) isStored(name string) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	_, found := j.stored[name]
	return found
}

func (j *job) noteStored(name string, size int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.stored[name] = j.run
	j.copied += int64(size)
}

// describe exports the cluster again, and returns what manifestOf makes of it.
func (j *job) describe(ctx context.Context) (m *manifest, transactions *topic, err error) {
	export, err := j.source.exportSince(ctx, j.first.History, j.first.History)
	if err != nil {
		return nil, nil, err
	}
	m, transactions, err = manifestOf(export)
	if err != nil {
		return nil, nil, err
	}
	if err := checkContinues(j.first, m, export.Includes); err != nil {
		return nil, nil, fmt.Errorf("the cluster at --http was replaced during the backup (%w): run the command again", err)
	}
	m.Began, m.generation = j.first.Began, j.run.number()
	return m, transactions, nil
}

// copyAll finds a cut and copies the logs up to it. If compaction has meanwhile removed records below the cut, it does
// so again with a later cut. Simply reading past the cut would not do, because that could include a part of a later
// transaction.
func (j *job) copyAll(ctx context.Context) (*manifest, error) {
	copies := map[metadata.PartitionID]*partitionCopy{}
	for round := 1; ; round++ {
		found, err := j.findCut(ctx)
		if err != nil {
			return nil, err
		}
		stale, err := j.copyUpTo(ctx, found, copies)
		switch {
		case err != nil:
			return nil, err
		case len(stale) == 0:
			found.dropDeleted(j.source.isDeleted)
			found.dropSupersededShares()
			return found.manifest, j.source.checkSameCluster(ctx)
		case round == maxRounds && stale[0].topic.Name == metadata.ShareStateTopic:
			return nil, fmt.Errorf("%s is pruned faster than it can be read, %d times over: raise "+
				"share.coordinator.state.topic.prune.interval.ms", stale[0], maxRounds)
		case round == maxRounds:
			return nil, fmt.Errorf("%s is compacted faster than it can be read, %d times over: raise its delete.retention.ms and "+
				"min.compaction.lag.ms above the time that a backup takes", stale[0], maxRounds)
		}
	}
}

// copyUpTo is one round. It returns the partitions that need another.
func (j *job) copyUpTo(ctx context.Context, to cut, copies map[metadata.PartitionID]*partitionCopy) (stale []partitionRef, err error) {
	partitions := slices.Concat(to.splitPartitions())
	starts, err := j.source.offsets(ctx, partitions, admin.Earliest)
	if err != nil {
		return nil, err
	}
	settings, err := to.settings(to.TopicDefaults, nil)
	if err != nil {
		return nil, err
	}
	for _, at := range partitions {
		if copies[at.id()] == nil {
			copies[at.id()] = j.newPartitionCopy(at)
		}
		c := copies[at.id()]
		if ms := settings[at.topic].DeleteRetentionMs; ms < c.deleteRetention.Milliseconds() {
			c.deleteRetention = time.Duration(ms) * time.Millisecond
		}
	}
	err = j.progress.each(ctx, "copying", partitions, func(ctx context.Context, at partitionRef, buffer *[]byte) error {
		return copies[at.id()].extend(ctx, at, offsetRange{starts[at], max(starts[at], to.ends[at])}, buffer)
	})
	isDone := func(at partitionRef) bool {
		c := copies[at.id()]
		neededFrom, isPruned := to.unpruned[at]
		return !c.needsAnotherRound && (!isPruned || c.start <= neededFrom) || j.source.isDeleted(at.topic)
	}
	return slices.DeleteFunc(partitions, isDone), err
}

// dropDeleted removes the topics that were deleted during the run, and the groups' progress whose partition is not in
// the manifest.
func (m *manifest) dropDeleted(isDeleted func(*topic) bool) {
	m.Topics = slices.DeleteFunc(m.Topics, isDeleted)
	kept := m.topicsByID()
	for _, at := range partitionsOf(m.Topics...) {
		at.partition().Commits = slices.DeleteFunc(at.partition().Commits, func(c commit) bool { return !c.fits(kept) })
		at.partition().Shares = slices.DeleteFunc(at.partition().Shares, func(s shareState) bool { return !s.fits(kept) })
	}
}

// publish stores the manifest. A store has no locks, so each run writes its manifest and then looks for another's. Of
// two concurrent runs, at least one sees the other, and deletes its own manifest.
func (j *job) publish(ctx context.Context, m *manifest) error {
	if err := m.check(); err != nil {
		return fmt.Errorf("what the cluster has sent could not be restored: %w", err)
	}
	missing := m.checkStored(ctx, j.store)
	if err := j.checkAlone(ctx); err != nil {
		return err
	}
	if missing != nil {
		return missing
	}
	if err := m.save(ctx, j.store, j.run); err != nil {
		return err
	}
	err := j.checkAlone(ctx)
	if errors.Is(err, errRaced) {
		return errors.Join(err, j.store.Delete(context.WithoutCancel(ctx), j.run.manifestName()))
	}
	return err
}

// checkAlone fails with errRaced if another run has published this generation or a later one.
func (j *job) checkAlone(ctx context.Context) error {
	now, err := listGenerations(ctx, j.store)
	if err == nil && slices.ContainsFunc(now, func(g generation) bool { return g.run != j.run && g.number() >= j.run.number() }) {
		return errRaced
	}
	return err
}
