package protocol

// HandshakeError is a [Dialer]'s error for an address that took the connection, after which TLS or the login failed.
type HandshakeError struct{ Err error }

func (e HandshakeError) Error() string { return e.Err.Error() }
func (e HandshakeError) Unwrap() error { return e.Err }
