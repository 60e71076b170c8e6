package hdfs

import (
	"context"
	"sync"
	"sync/atomic"
)

// maxIdle is low because the library sends a request each second on every session, to renew its leases.
const maxIdle = 4

// A sessionPool finds the active name node, and keeps a few sessions with it for later calls.
type sessionPool struct {
	settings *settings
	// preferred is the index of the name node to try first: the one after the last that failed.
	preferred atomic.Int64
	// answered is set once any name node has answered, even as a standby.
	answered atomic.Bool

	mu   sync.Mutex
	idle []*session
}

// start runs work on an idle session, if there is one. Whenever the name node is lost, it runs work again on a
// new session, and tries each name node once. If it returns no error, the caller must release the session.
func (p *sessionPool) start(ctx context.Context, work func(*session) error) (*session, error) {
	if c := p.takeIdle(); c != nil {
		if failOver, err := p.attempt(ctx, c, work); !failOver {
			return c, err
		}
	}
	var failures noActiveNameNode
	first := int(p.preferred.Load())
	for i := range p.settings.nameNodes {
		index := (first + i) % len(p.settings.nameNodes)
		c, err := connect(ctx, p.settings, index)
		failOver := ctx.Err() == nil
		if err == nil {
			failOver, err = p.attempt(ctx, c, work)
		}
		if !failOver {
			return c, err
		}
		p.preferred.Store(int64(index + 1))
		failures = append(failures, nameNodeFailure{p.settings.nameNodes[index], err})
	}
	return nil, failures
}

// attempt releases the session if work fails, and reports whether another name node might do better.
func (p *sessionPool) attempt(ctx context.Context, c *session, work func(*session) error) (failOver bool, _ error) {
	c.begin(ctx)
	err := work(c)
	if !c.lost() || isStandby(err) {
		p.answered.Store(true)
	}
	if err == nil {
		return false, nil
	}
	failOver = c.lost() && ctx.Err() == nil
	p.release(c)
	if failOver {
		p.preferred.Store(int64(c.index + 1))
		p.closeIdle()
	}
	return failOver, err
}

func (p *sessionPool) takeIdle() *session {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	c := p.idle[0]
	p.idle = p.idle[1:]
	return c
}

// release ends a session's call, and keeps the session or closes it.
func (p *sessionPool) release(c *session) {
	c.endCall()
	p.mu.Lock()
	keep := !c.lost() && len(p.idle) < maxIdle
	if keep {
		p.idle = append(p.idle, c)
	}
	p.mu.Unlock()
	if !keep {
		c.close()
	}
}

func (p *sessionPool) closeIdle() {
	for c := p.takeIdle(); c != nil; c = p.takeIdle() {
		c.close()
	}
}
