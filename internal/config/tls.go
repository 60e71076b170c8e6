package config

// TLS is the TLS settings of one listener.
type TLS struct{}

// TLS returns the TLS settings of a listener.
func (n *Node) TLS(listener string, d Dynamic) TLS { return TLS{} }

// settleTLS checks the settings of a listener that has TLS. With serves false the node only dials
// such a listener, as a plain broker does the quorum's.
func (d *draft) settleTLS(listener string, serves bool) error { return nil }

// requiresCertificate reports whether a listener admits only clients with a trusted certificate.
func (n *Node) requiresCertificate(listener string) bool { return false }

var tlsSettings = []setting{}
