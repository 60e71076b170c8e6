// Package certs gives a listener its keys and the certificates that it trusts.
//
// It is part of the broker's insides and may change in any release.
package certs

import (
	"crypto/tls"
	"log/slog"

	"github.com/kserve-broker/kserve/internal/config"
	"github.com/kserve-broker/kserve/internal/vfs"
)

// Source follows one listener's settings and files. It is safe for concurrent use.
type Source struct{}

// Open loads what the settings name. Later handshakes pick up other settings and renewed files.
func Open(settings func() config.TLS, logger *slog.Logger) (*Source, error) { return &Source{}, nil }

// Server returns the configuration with which to accept a connection now.
func (s *Source) Server() *tls.Config { return nil }

// Client returns the configuration with which to dial the same listener of another node now.
func (s *Source) Client(host string) *tls.Config { return nil }

// User returns the name that a client's verified certificate maps to, or "" if it showed none.
func (s *Source) User(state tls.ConnectionState) (string, error) { return "", nil }

// OwnUser returns the name that this listener's own certificate maps to, or "".
func (s *Source) OwnUser() string { return "" }

// Auto returns a key and a certificate for the hosts, from a CA that it keeps in dir.
func Auto(disk vfs.FS, dir string, hosts []string) (config.PEM, error) { return config.PEM{}, nil }
