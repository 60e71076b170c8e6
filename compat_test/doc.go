// Package compat tests the kserve binary from outside, as real processes, with real clients and
// with Apache Kafka as the oracle. It is a module of its own, so that these clients stay out of the
// builds of programs that embed kserve.
//
// The tests are in folders by subject: clients, cluster, storage, manual, browser, containers and differential.
//
// Tests that need more than Go (Java, Maven, Python, Node.js, kcat, or root on Linux for mounts and
// network namespaces) carry the build tag ecosystem, and fail when it is missing:
//
//	go test -tags ecosystem ./compat_test/...
package compat
