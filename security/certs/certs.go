// Package certs gives a listener its keys and the certificates that it trusts.
//
// It reads PEM, PKCS12 and JKS, and tells them apart by content. Renewal needs no goroutine: a handshake checks
// whether the settings or files have changed. If a renewed store cannot be loaded, its previous contents stay in use.
// Connections that are already open are not checked again.
//
// It is part of the broker's insides and may change in any release.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kserve-broker/kserve/config"
)

// checkInterval is how long handshakes go without reading the files again.
const checkInterval = time.Second

// Source follows one listener's settings and files. It is safe for concurrent use.
type Source struct {
	settings func() config.TLS
	logger   *slog.Logger
	current  atomic.Pointer[material]

	// mu is held by the one handshake that looks for changes. The others do not wait for it.
	mu          sync.Mutex
	checkedAt   time.Time
	seen        input             // what the last look found, usable or not
	warnedAbout *x509.Certificate // the last whose dates were warned of
}

// Open loads what the settings name. Later handshakes pick up other settings and renewed files.
func Open(settings func() config.TLS, logger *slog.Logger) (*Source, error) {
	in := read(settings())
	m, err := load(in, &material{})
	if err != nil {
		return nil, err
	}
	s := &Source{settings: settings, logger: logger, checkedAt: time.Now(), seen: in}
	s.current.Store(m)
	s.checkDates()
	return s, nil
}

// Server returns the configuration with which to accept a connection now. It is shared, and must
// not be changed.
func (s *Source) Server() *tls.Config { return s.fresh().server }

// Client returns the configuration with which to dial the same listener of another node now.
func (s *Source) Client(host string) *tls.Config { return s.fresh().client(host) }

// User returns the name that a client's verified certificate maps to, or "" if it showed none.
// The state must be that of a finished handshake under [Source.Server].
func (s *Source) User(state tls.ConnectionState) (string, error) {
	if len(state.PeerCertificates) == 0 {
		return "", nil
	}
	return userOf(state.PeerCertificates[0], s.current.Load().rules)
}

// OwnUser returns the name that this listener's own certificate maps to, or "".
func (s *Source) OwnUser() string { return s.current.Load().ownUser }

// Reload looks at the settings and files at once. Every handshake that begins after it goes by what it has found.
func (s *Source) Reload() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.checkForChanges()
}

// checkForChanges reads the settings and files again. The caller holds mu.
func (s *Source) checkForChanges() {
	s.checkedAt = time.Now()
	s.renew()
	s.checkDates()
}

// fresh returns the material to use now.
func (s *Source) fresh() *material {
	if s.mu.TryLock() {
		defer s.mu.Unlock()
		if time.Since(s.checkedAt) >= checkInterval {
			s.checkForChanges()
		}
	}
	return s.current.Load()
}

// renew loads the settings and files if they have changed. It compares their contents, because sizes and times would
// miss a quick rewrite and a swapped link.
func (s *Source) renew() {
	in := read(s.settings())
	if in == s.seen {
		return
	}
	s.seen = in
	m, err := load(in, s.current.Load())
	s.current.Store(m)
	logger := s.logger.With("listener", in.Listener)
	switch {
	case m.distrust != nil:
		logger.Warn("cannot load the changed TLS settings or files; no certificate but the listener's own is trusted until "+
			"the file is put back or the stored setting is deleted", "error", m.distrust)
		return
	case err != nil:
		logger.Warn("cannot load a part of the changed TLS settings or files; the previous one stays in use", "error", err)
		return
	}
	if leaf := m.own.Leaf; leaf != nil {
		logger = logger.With("subject", subjectOf(leaf), "expires", leaf.NotAfter)
	}
	logger.Info("loaded the changed TLS settings or files")
}

// checkDates warns once of a certificate that clients will refuse for its dates.
func (s *Source) checkDates() {
	leaf, now := s.current.Load().own.Leaf, time.Now()
	if leaf == nil || leaf.Equal(s.warnedAbout) || !now.Before(leaf.NotBefore) && !now.After(leaf.NotAfter) {
		return
	}
	s.warnedAbout = leaf
	s.logger.Warn("the TLS certificate has expired or is not valid yet, so clients will refuse it: renew it, or check the clock",
		"listener", s.seen.Listener, "subject", subjectOf(leaf), "from", leaf.NotBefore, "until", leaf.NotAfter)
}
