// Package objstore keeps named objects in a directory or on a server, behind one interface, [Store]. Tiered
// storage and backups use it. It is part of the broker's insides and may change in any release.
//
// [Open] returns the store that a URL names. Its table is the only list of the kinds of store. Each kind of server
// has a package below this one, which does not import this one, and every kind passes the contract test in
// compat_test/storage/objstore_test.go.
//
// A store makes one attempt at a call, or a few quick ones, and sets no time limit on a call as a whole.
// [Watched] adds the time limit, and [Retrying] adds the further attempts.
package objstore
