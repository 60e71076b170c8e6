package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// ClientAuth says whether a listener asks its clients for a certificate.
type ClientAuth string

// The values of ssl.client.auth. A certificate that is shown must be trusted in either case.
const (
	NoClientAuth        ClientAuth = "none"
	RequestedClientAuth ClientAuth = "requested"
	RequiredClientAuth  ClientAuth = "required"
)

// TLS is the TLS settings of one listener. It is comparable, and holds secrets.
type TLS struct {
	Listener    string
	Keys, Trust TLSStore
	KeyPassword string
	ClientAuth  ClientAuth
	// VerifyHost makes a node check that the peer it dials has a certificate for that host.
	VerifyHost bool
	// Protocols and CipherSuites are lists with commas, which package certs interprets.
	Protocols, CipherSuites string
	// PrincipalRules is the text of ssl.principal.mapping.rules.
	PrincipalRules string
}

// TLSStore says where keys or certificates are: in a file, in the settings themselves, or nowhere.
type TLSStore struct {
	// Setting is the name under which Path or PEM was given, for errors to cite.
	Setting        string
	Path, Password string
	PEM            string
	// Written is the placeholder from which a config provider filled in Path or PEM, if any. Errors show it instead of
	// the value.
	Written string
	// Failure, unless empty, says which placeholder cannot be filled in. The store is then unusable.
	Failure string
}

// IsSet reports whether there is anything to load.
func (s TLSStore) IsSet() bool { return s.Path != "" || s.PEM != "" }

// Identity tells one store from another. It stays the same when a file or a provider's value changes, and may be a secret.
func (s TLSStore) Identity() string { return cmp.Or(s.Written, s.Path, s.PEM) }

// TLS returns the TLS settings of a listener. It reads the files that placeholders name.
func (n *Node) TLS(listener string, d Dynamic) TLS {
	s := scope{node: n, dynamic: d, listener: listener}
	t := TLS{
		Listener:       listener,
		Keys:           s.store(keystore, keystoreKey, keystoreChain),
		Trust:          s.store(truststore, trustedCertificates),
		ClientAuth:     ClientAuth(strings.ToLower(s.get(clientAuth).text)),
		VerifyHost:     s.get(hostCheck).text != "",
		Protocols:      s.get(EnabledProtocols).text,
		CipherSuites:   s.get(CipherSuites).text,
		PrincipalRules: s.get(PrincipalMappingRules).text,
	}
	ofKey := s.getFilled(keyPassword)
	t.KeyPassword, t.Keys.Failure = cmp.Or(ofKey.text, t.Keys.Password), cmp.Or(t.Keys.Failure, ofKey.failure)
	if s.ignoresClientAuth() {
		t.ClientAuth = NoClientAuth
	}
	if n.Security.AutoTLS && !t.Keys.IsSet() {
		t.Keys = TLSStore{Setting: "--tls auto", PEM: n.Security.AutoPEM.Key + n.Security.AutoPEM.Chain}
		if !t.Trust.IsSet() {
			t.Trust = TLSStore{Setting: "--tls auto", PEM: n.Security.AutoPEM.Trusted}
		}
	}
	return t
}

// store reads the settings that start with prefix, and those that may hold PEM text instead.
func (s scope) store(prefix string, inline ...string) TLSStore {
	location, ofStore := s.getFilled(prefix+"location"), s.getFilled(prefix+"password")
	store := TLSStore{
		Setting: location.name, Path: location.text, Password: ofStore.text,
		Written: location.written, Failure: cmp.Or(location.failure, ofStore.failure),
	}
	var names []string
	for _, name := range inline {
		if v := s.getFilled(name); v.text != "" {
			store.Written, store.Failure = cmp.Or(store.Written, v.written), cmp.Or(store.Failure, v.failure)
			names = append(names, v.name)
			store.Setting, store.PEM = strings.Join(names, " with "), store.PEM+v.text+"\n"
		}
	}
	return store
}

// ignoresClientAuth reports whether the listener has SASL and no ssl.client.auth of its own. The
// plain setting then does not reach it, as in Kafka (KIP-684).
func (s scope) ignoresClientAuth() bool {
	return s.node.Security.Protocols[s.listener].SASL && !strings.HasPrefix(s.get(clientAuth).name, listenerPrefix)
}

// RequiresCertificate reports whether a listener admits only clients with a trusted certificate.
func (n *Node) RequiresCertificate(listener string) bool {
	return n.Security.Protocols[listener].TLS && n.TLS(listener, Dynamic{}).ClientAuth == RequiredClientAuth
}

// checkListenerTLS checks the settings of a listener that has TLS. With serves false the node only dials
// such a listener, as a plain broker does the quorum's.
func (d *Draft) checkListenerTLS(listener string, serves bool) error {
	s, t := scope{node: &d.Node, listener: listener}, d.TLS(listener, Dynamic{})
	err := cmp.Or(d.refuseSecurityClasses(listener),
		d.checkStore(s, keystore, keystoreKey, keystoreChain), d.checkStore(s, truststore, trustedCertificates))
	if err != nil || !serves {
		return err
	}
	auth := s.get(clientAuth)
	if s.ignoresClientAuth() && !strings.EqualFold(auth.text, string(NoClientAuth)) {
		d.Warnf("%s does not apply to listener %s, which has SASL: to ask for certificates there too, set %s%s.%s",
			d.Cite(auth.name), listener, listenerPrefix, strings.ToLower(listener), clientAuth)
	}
	switch automatic := d.Security.AutoTLS && t.Keys.Path == "" && s.get(keystoreKey).text == ""; {
	case automatic:
		return nil
	case !t.Keys.IsSet():
		return d.Errorf(t.Keys.Setting, "must name the key and certificate for listener %s, which has TLS: "+
			"set it, or start with --tls auto to have them made", listener)
	case t.ClientAuth != NoClientAuth && !t.Trust.IsSet():
		// Kafka would trust the public CAs here, but those sell certificates to anybody.
		return d.Errorf(auth.name, "needs to know whose certificates listener %s accepts: set %slocation to a file with the clients' CA",
			listener, truststore)
	}
	return nil
}

// checkStore checks that a store is given in one way, and in full.
func (d *Draft) checkStore(s scope, prefix string, inline ...string) error {
	location, kind := s.get(prefix+"location"), s.get(prefix+"type")
	if location.text != "" && !slices.Contains([]string{"", "JKS", "PKCS12", "PEM"}, strings.ToUpper(kind.text)) {
		return d.Errorf(kind.name, "must be JKS, PKCS12 or PEM: convert the store with keytool -importkeystore")
	}
	given := slices.IndexFunc(inline, func(name string) bool { return s.get(name).text != "" })
	if given < 0 {
		return nil
	}
	first := s.get(inline[given]).name
	if location.text != "" {
		return d.Errorf(first, "and %s are both set for listener %s: remove one, or set it to nothing for that listener",
			d.Cite(location.name), s.listener)
	}
	for _, name := range inline {
		if s.get(name).text == "" {
			return d.Errorf(first, "needs %s beside it", name)
		}
	}
	return nil
}

// refuseSecurityClasses refuses a custom principal builder or SSL engine factory. If kserve ignored such a Java class,
// it could let in clients that the class keeps out, or give them other names.
func (d *Draft) refuseSecurityClasses(listener string) error {
	s := scope{node: &d.Node, listener: listener}
	if v := s.get(principalBuilder); v.text != "" && v.text != kafkaPrincipalBuilder {
		return d.Errorf(v.name, "is a Java class, which kserve cannot run: remove it, and map certificates to names with %s",
			PrincipalMappingRules)
	}
	if v := s.get(engineFactory); v.text != "" && v.text != kafkaEngineFactory && d.Security.Protocols[listener].TLS {
		return d.Errorf(v.name, "is a Java class, which kserve cannot run: remove it, and name the key with %slocation", keystore)
	}
	return nil
}

func checkClientAuth(p parsed) error {
	return oneOf(string(RequiredClientAuth), string(RequestedClientAuth), string(NoClientAuth))(parsed{text: strings.ToLower(p.text)})
}

func checkHostCheck(p parsed) error {
	if p.text != "" && !strings.EqualFold(p.text, "https") {
		return errors.New("must be https, or empty to leave host names unchecked")
	}
	return nil
}

func isOldProtocol(name string) bool {
	return slices.Contains([]string{"SSLv2Hello", "SSLv3", "TLSv1", "TLSv1.1"}, name)
}

func checkProtocols(p parsed) error {
	current := slices.DeleteFunc(slices.Clone(p.items), isOldProtocol)
	if len(current) == 0 && len(p.items) > 0 {
		return errors.New("must list TLSv1.2 or TLSv1.3, since older versions are not offered")
	}
	return someOf("TLSv1.2", "TLSv1.3")(parsed{items: current})
}
