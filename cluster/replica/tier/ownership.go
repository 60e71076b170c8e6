package tier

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

// errTentative is not a failure. The work that it holds back is scheduled again when the claim is confirmed.
var errTentative = errors.New("the claim on the tier is still tentative")

// ownership decides whether this broker may change the store, or rely on the store instead of its disk. It may if
//
//   - the cluster has the lineage in which the tier's owner id was drawn, which a copy of its files does not have; and
//   - every claim in the store lies in the cluster's history, which is not so if its directories were put back.
//
// A claim is an object in the store that names an entry of the metadata log. Before each change the broker lists the
// claims, and adds one for its own image. That shuts out any cluster whose metadata lacks the decisions behind the change.
//
// A block-level clone of a running cluster passes both tests, just as the cluster itself does after a crash. So a
// cluster that starts makes a tentative claim first, and waits. An owner that is still running answers with a
// claim on a new entry of its metadata, which shuts the clone out for good.
//
// One goroutine makes the checks. Each check answers all the callers that have asked since the last one.
type ownership struct {
	m        *Manager
	start    func()
	requests chan chan<- confirmation
	// claimDue asks for a claim on the newest image. Its sender does not wait for the claim.
	claimDue chan struct{}
	// denial is set while the store is another cluster's. tentative is set while the broker waits for an answer to its
	// tentative claim.
	denial    atomic.Pointer[notOwnerError]
	tentative atomic.Bool

	// Only the goroutine uses the remaining fields.

	// held says that the cluster has owned the store during this run of the broker. It is kept in memory only, so a
	// clone does not inherit it.
	held bool
	// silentChecks counts the checks in a row that found no answer to the tentative claim, including the check that put
	// it.
	silentChecks int
	// pause is the time until the next periodic check.
	pause time.Duration
	audit audit
}

// confirmation is an image that the store's claims cover, or the reason why there is none.
type confirmation struct {
	image *metadata.Image
	err   error
}

func newOwnership(m *Manager) *ownership {
	o := &ownership{m: m, requests: make(chan chan<- confirmation), claimDue: make(chan struct{}, 1)}
	o.start = sync.OnceFunc(func() { m.done.Go(o.run) })
	return o
}

// knownUnowned returns an error if the last check found that the cluster does not own the store, or not yet. It does
// not ask the store.
func (o *ownership) knownUnowned() error {
	if denial := o.denial.Load(); denial != nil {
		return denial
	}
	if o.tentative.Load() {
		return errTentative
	}
	return nil
}

// isUnowned reports whether an error says only that the cluster does not own the store, or not yet.
func isUnowned(err error) bool {
	_, denied := errors.AsType[*notOwnerError](err)
	return denied || errors.Is(err, errTentative)
}

// confirm checks again that the cluster owns the store. The caller may then act on the returned image, which is at
// least as new as the broker's image was at the call.
func (o *ownership) confirm(ctx context.Context) (*metadata.Image, error) {
	if err := o.knownUnowned(); err != nil {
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
		case <-o.claimDue:
			advance = true
		case <-timer.C:
			due = true
		}
		result := confirmation{err: o.knownUnowned()}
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

// publish makes the outcome of a check known. If the store itself failed, an earlier denial stays in force.
func (o *ownership) publish(err error) {
	wasUnowned, waiting := o.knownUnowned() != nil, errors.Is(err, errTentative)
	denial, denied := errors.AsType[*notOwnerError](err)
	if err == nil || waiting || denied {
		before := o.denial.Swap(denial)
		if denied && (before == nil || before.token != denial.token) {
			o.m.Logger.Error("the tier is read-only: " + denial.Error())
		}
	}
	o.tentative.Store(waiting)
	if !waiting {
		o.silentChecks = 0 // If the store failed here, the owner may not have been able to answer either.
	}
	if wasUnowned && o.knownUnowned() == nil || denied && len(denial.repeatable) > 0 {
		o.m.scheduleAll() // The tasks had left their work undone.
	}
}

// check returns an image under which the cluster owns the store. With advance, the newest claim covers that image.
func (o *ownership) check(ctx context.Context, advance bool) (*metadata.Image, error) {
	image, c, err := o.listClaims(ctx)
	if err == nil && len(c.own) == 0 && len(image.TierOwner.Overridden) == 0 {
		err = o.checkUnclaimed(ctx, image)
	}
	denial, denied := errors.AsType[*notOwnerError](err)
	if denied && denial.token != "" && denial.token == o.m.Config.Tier.Takeover {
		if _, err := o.commit(ctx, controller.TierClaim{Owner: denial.owner, Override: denial.owners}); err != nil {
			return nil, fmt.Errorf("taking the tier over: %w", err)
		}
		image, c, err = o.listClaims(ctx)
	}
	if err != nil {
		return nil, err
	}
	if image.TierOwner.ID == remote.NoOwner {
		return image, nil // Format 1 has no marks, so it makes no claims.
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
		_, c, err = o.listClaims(ctx)
		if err != nil {
			return nil, err
		}
	}
	o.held = true
	for _, claim := range append(c.superseded(), rivals...) {
		_ = o.m.Store.Delete(ctx, storedCluster(image).ClaimName(claim)) // If this fails, the next check tries again.
	}
	return image, nil
}

// checkUnclaimed returns nil if the cluster may own a store that has no claims. Format 1 records no lineage, so a copy
// that was taken in that format shows only by its files. A broker that runs on such a copy leaves the first claim to a
// broker that does not.
func (o *ownership) checkUnclaimed(ctx context.Context, image *metadata.Image) error {
	if o.m.CopySign.showsCopy(image) {
		const reason = "this broker runs on a copied or moved data directory of format 1, and the tier belongs to the original"
		return notOwner(reason, image, claims{})
	}
	return o.audit.run(ctx, o)
}

// storedCluster names the cluster in the store.
func storedCluster(image *metadata.Image) remote.Partition {
	return image.Stored(metadata.PartitionID{})
}

// listClaims returns the store's claims together with an image that does not conflict with them.
func (o *ownership) listClaims(ctx context.Context) (*metadata.Image, claims, error) {
	listed, err := remote.Claims(ctx, o.m.Store, storedCluster(o.m.Image()))
	if err != nil {
		return nil, claims{}, fmt.Errorf("listing the claims on the tier: %w", err)
	}
	image := o.m.Image()
	if c := sortClaims(image, listed); c.conflict(image) == "" {
		return image, c, nil
	}
	// Another broker of this cluster may have claimed with metadata that has yet to arrive here.
	image, err = o.catchUp(ctx)
	if err != nil {
		return nil, claims{}, err
	}
	c := sortClaims(image, listed)
	if reason := c.conflict(image); reason != "" {
		return nil, c, notOwner(reason, image, c)
	}
	return image, c, nil
}

// awaitAnswer puts a tentative claim, and returns errTentative until the writer of the last claim has had time to
// answer it.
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
	if err := remote.PutClaim(ctx, o.m.Store, storedCluster(image), claim); err != nil {
		return fmt.Errorf("claiming the tier: %w", err)
	}
	return nil
}

// commit has the controller make a new entry, and returns an image that has it.
func (o *ownership) commit(ctx context.Context, request controller.TierClaim) (*metadata.Image, error) {
	request.Sender = o.m.Sender()
	return o.imageAfter(ctx, func(ctx context.Context) (uint64, error) { return o.m.Controller.ClaimTier(ctx, request) })
}

// catchUp returns an image with all that was committed before the call. It sends an empty list of failures, which
// changes nothing, and which a controller of any format answers with its index.
func (o *ownership) catchUp(ctx context.Context) (*metadata.Image, error) {
	request := controller.Failures{Sender: o.m.Sender()}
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
	for retry := backoff.New(time.Millisecond, 100*time.Millisecond); o.m.Image().Index < index; {
		if !retry.Sleep(ctx) {
			return nil, errors.New("this broker's metadata lags behind the controller's")
		}
	}
	return o.m.Image(), nil
}
