package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/cluster/controller"
	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log/remote"
)

const (
	// A broker lists the claims once in a task interval, but within these bounds.
	minClaimInterval, maxClaimInterval = time.Second, 10 * time.Second
	// tentativeChecks is how many intervals a running owner is given to answer a tentative claim.
	tentativeChecks = 3
)

// errTentative is no failure. The work that it holds back is taken up again when the claim is confirmed.
var errTentative = errors.New("the claim on the tier is still tentative")

// ownership decides whether this broker may change the store, or rely on the store instead of its disk. It may if
//
//   - the cluster has the lineage that drew the tier's owner, which a copy of its files has not; and
//   - every claim in the store lies in its history, which is not so for a directory that was put back.
//
// Before each change it lists the claims, and adds one with its image's mark. Whoever lacks the decisions
// that led to the change is thereby shut out.
//
// A block-level clone of a running cluster passes both tests, just as the cluster itself does after a crash. So a
// cluster that starts makes a tentative claim first, and waits. An owner that is still running answers with a
// claim on a new entry of its metadata, which shuts the clone out for good.
//
// One goroutine makes the checks, each for all who have asked since the last one.
type ownership struct {
	m        *Manager
	start    func()
	requests chan chan<- confirmation
	// news asks for a claim on the newest image, without waiting for it.
	news chan struct{}
	// refusal is set while the store is another's. tentative is set while the broker waits for an answer.
	refusal   atomic.Pointer[notOwnerError]
	tentative atomic.Bool

	// The rest belongs to the goroutine.

	sender controller.Sender
	// held says that the cluster has owned the store during this run of the broker, which no clone inherits.
	held bool
	// silentChecks counts the checks in a row since the tentative claim was put, including that one.
	silentChecks int
	// pause is the time until the next check that nobody asks for.
	pause  time.Duration
	survey survey
}

// confirmation is an image that the store's claims cover, or why there is none.
type confirmation struct {
	image *metadata.Image
	err   error
}

func newOwnership(m *Manager) *ownership {
	o := &ownership{m: m, requests: make(chan chan<- confirmation), news: make(chan struct{}, 1)}
	o.start = sync.OnceFunc(func() { m.done.Go(o.run) })
	return o
}

// withheld returns why work on the store is pointless for now, or nil. It asks nothing of the store.
func (o *ownership) withheld() error {
	if refusal := o.refusal.Load(); refusal != nil {
		return refusal
	}
	if o.tentative.Load() {
		return errTentative
	}
	return nil
}

// isWithheld reports whether an error says only that the cluster does not own the store, or not yet.
func isWithheld(err error) bool {
	_, refused := errors.AsType[*notOwnerError](err)
	return refused || errors.Is(err, errTentative)
}

// confirm checks afresh that the cluster owns the store. The caller may then act on the image that it returns,
// which is at least as new as the manager's was at the call.
func (o *ownership) confirm(ctx context.Context) (*metadata.Image, error) {
	if err := o.withheld(); err != nil {
		return nil, err
	}
	reply := make(chan confirmation, 1)
	select {
	case o.requests <- reply:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c := <-reply
	return c.image, c.err
}

func (o *ownership) interval() time.Duration {
	return min(max(o.m.Config.Tier.TaskInterval, minClaimInterval), maxClaimInterval)
}

func (o *ownership) run() {
	o.m.applyMu.Lock() // which the first image holds until the broker has its epoch and its replicas
	o.sender = o.m.sender()
	o.m.applyMu.Unlock()

	ctx, timer := o.m.ctx, time.NewTimer(0)
	defer timer.Stop()
	advance := false
	for {
		var asking []chan<- confirmation
		due := false
		select {
		case <-ctx.Done():
			return
		case reply := <-o.requests:
			asking = o.gather(reply)
			advance = true
		case <-o.news:
			advance = true
		case <-timer.C:
			due = true
		}
		result := confirmation{err: o.withheld()}
		if due || result.err == nil {
			o.pause = o.interval()
			result.image, result.err = o.check(ctx, advance)
			advance = advance && result.err != nil
			o.publish(result.err)
			timer.Reset(o.pause)
		}
		for _, reply := range asking {
			reply <- result
		}
	}
}

// gather returns a request together with all that are waiting behind it.
func (o *ownership) gather(first chan<- confirmation) []chan<- confirmation {
	for all := []chan<- confirmation{first}; ; {
		select {
		case next := <-o.requests:
			all = append(all, next)
		default:
			return all
		}
	}
}

// publish makes the outcome of a check known. A failure of the store leaves a refusal standing.
func (o *ownership) publish(err error) {
	wasWithheld, waiting := o.withheld() != nil, errors.Is(err, errTentative)
	refusal, refused := errors.AsType[*notOwnerError](err)
	if err == nil || waiting || refused {
		before := o.refusal.Swap(refusal)
		if refused && (before == nil || before.token != refusal.token) {
			o.m.Logger.Error("the tier is read-only: " + refusal.Error())
		}
	}
	o.tentative.Store(waiting)
	if !waiting {
		o.silentChecks = 0 // a store that failed here may have failed for the owner too
	}
	if wasWithheld && o.withheld() == nil || refused && len(refusal.repeatable) > 0 {
		o.m.tiers.resume()
	}
}

// check returns an image under which the cluster owns the store. With advance, the newest claim covers that image.
func (o *ownership) check(ctx context.Context, advance bool) (*metadata.Image, error) {
	image, c, err := o.inspect(ctx)
	if err == nil && len(c.own) == 0 && len(image.TierOwner.Overridden) == 0 {
		err = o.checkUnclaimed(ctx, image)
	}
	if refusal, refused := errors.AsType[*notOwnerError](err); refused && refusal.token != "" && refusal.token == o.m.Config.Tier.Takeover {
		if _, err := o.commit(ctx, controller.TierClaim{Owner: refusal.owner, Override: refusal.owners}); err != nil {
			return nil, fmt.Errorf("taking the tier over: %w", err)
		}
		image, c, err = o.inspect(ctx)
	}
	if err != nil {
		return nil, err
	}
	if image.TierOwner.ID == remote.NoOwner {
		return image, nil // format 1 has no marks to claim with
	}
	if !o.held && len(c.own) > 0 && c.newest().Term != image.Mark().Term {
		if err := o.awaitAnswer(ctx, image, c.newest()); err != nil {
			return nil, err
		}
	}
	rivals := c.rivals
	if len(rivals) > 0 {
		image, err = o.commit(ctx, controller.TierClaim{})
		if err != nil {
			return nil, fmt.Errorf("answering another cluster's claim on the tier: %w", err)
		}
	}
	mark := image.Mark()
	if newest := c.newest(); newest.Index < mark.Index && (advance || len(rivals) > 0 || newest.Term != mark.Term) {
		if err := o.put(ctx, image, false); err != nil {
			return nil, err
		}
		// Of two clusters that claim at the same moment, at least one sees the other here.
		_, c, err = o.inspect(ctx)
		if err != nil {
			return nil, err
		}
	}
	o.held = true
	for _, claim := range append(c.superseded(), rivals...) {
		_ = o.m.Store.Delete(ctx, storedAll(image).ClaimName(claim)) // or else the next check does it
	}
	return image, nil
}

// checkUnclaimed returns nil if the cluster may have a store without claims. Format 1 records no lineage, so a
// copy that was taken then shows only by its files. It leaves the first claim to a broker that is no copy.
func (o *ownership) checkUnclaimed(ctx context.Context, image *metadata.Image) error {
	if o.m.CopySign.showsCopy(image) {
		const reason = "this broker runs on a copied or moved data directory of format 1, and the tier belongs to the original"
		return notOwner(reason, image, claims{})
	}
	return o.survey.run(ctx, o)
}

// storedAll names the cluster in the store.
func storedAll(image *metadata.Image) remote.Partition { return image.Stored(metadata.PartitionID{}) }

// inspect lists the claims, and returns them with an image that has no objection to them.
func (o *ownership) inspect(ctx context.Context) (*metadata.Image, claims, error) {
	listed, err := remote.Claims(ctx, o.m.Store, storedAll(o.m.image.Load()))
	if err != nil {
		return nil, claims{}, fmt.Errorf("listing the claims on the tier: %w", err)
	}
	image := o.m.image.Load()
	if c := sortClaims(image, listed); c.objection(image) == "" {
		return image, c, nil
	}
	// Another broker of this cluster may have claimed with metadata that has yet to arrive here.
	image, err = o.catchUp(ctx)
	if err != nil {
		return nil, claims{}, err
	}
	c := sortClaims(image, listed)
	if reason := c.objection(image); reason != "" {
		return nil, c, notOwner(reason, image, c)
	}
	return image, c, nil
}

// awaitAnswer returns errTentative until the writer of the last claim has had its time to answer a tentative one.
func (o *ownership) awaitAnswer(ctx context.Context, image *metadata.Image, last remote.Claim) error {
	if o.silentChecks == tentativeChecks {
		return nil
	}
	if o.silentChecks == 0 {
		if err := o.put(ctx, image, true); err != nil {
			return err
		}
	}
	o.silentChecks++
	o.pause = min(last.Interval, maxClaimInterval)
	return errTentative
}

func (o *ownership) put(ctx context.Context, image *metadata.Image, tentative bool) error {
	mark := image.Mark()
	claim := remote.Claim{
		Owner: image.TierOwner.ID, Index: mark.Index, Term: mark.Term,
		Broker: int32(o.m.Config.ID), Interval: o.interval(), Tentative: tentative,
	}
	if err := remote.PutClaim(ctx, o.m.Store, storedAll(image), claim); err != nil {
		return fmt.Errorf("claiming the tier: %w", err)
	}
	return nil
}

// commit has the controller make a new entry, and returns an image that has it.
func (o *ownership) commit(ctx context.Context, request controller.TierClaim) (*metadata.Image, error) {
	request.Sender = o.sender
	return o.imageAfter(ctx, func(ctx context.Context) (uint64, error) { return o.m.Controller.ClaimTier(ctx, request) })
}

// catchUp returns an image with all that was committed before the call. A report of no failures changes
// nothing, and a controller of any format answers it with its index.
func (o *ownership) catchUp(ctx context.Context) (*metadata.Image, error) {
	request := controller.Failures{Sender: o.sender}
	return o.imageAfter(ctx, func(ctx context.Context) (uint64, error) { return o.m.Controller.ReportFailures(ctx, request) })
}

// imageAfter makes a call to the controller, and waits for the image with the index that it returns.
func (o *ownership) imageAfter(ctx context.Context, call func(context.Context) (uint64, error)) (*metadata.Image, error) {
	ctx, cancel := context.WithTimeout(ctx, o.m.Config.SessionTimeout)
	defer cancel()
	index, err := call(ctx)
	if err != nil {
		return nil, err
	}
	for retry := backoff.New(time.Millisecond, 100*time.Millisecond); o.m.image.Load().Index < index; {
		if !retry.Sleep(ctx) {
			return nil, errors.New("this broker's metadata lags behind the controller's")
		}
	}
	return o.m.image.Load(), nil
}
