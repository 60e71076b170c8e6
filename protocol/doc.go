// Package protocol carries Kafka requests and responses over connections. It is part of the
// broker's insides.
//
// A [Server] reads frames, decodes them with kmsg, and hands them to the handlers of a [Mux]. It
// promises that a connection's requests take effect in order and are answered in order, that
// the frames and answers of all clients together stay within memory budgets, and that bad input closes only
// the connection that sent it. What a request means is left to its handler, and who may
// send one to the listener's [Authenticator]. A [Client] is the other
// end, for requests between brokers.
//
// # What is known about an API
//
// A [Table] holds the facts about each API, and [APIs] returns the one of this release. [Errors] finds the errors of any
// response, and [Table.Refuse] makes the error response to any request. Neither needs code for a new API.
//
// # Who owns what
//
// Each connection has one goroutine, the reader, which owns the input and runs handlers inline.
// It borrows two more, neither of which exists on an idle connection:
//
//   - The drainer runs while replies wait in the queue, and owns the output for that long. At all
//     other times the reader owns the output.
//   - The watcher starts once the reader has been parked for a second. It owns the input until the
//     reader resumes, and cancels the wait if the client goes away.
//
// Any goroutine may close the connection of a client that does not read, to free what its unsent answers hold.
//
// No lock is held while another is taken.
package protocol
