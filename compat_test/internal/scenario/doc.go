// Package scenario runs scripts of Kafka requests against a broker, and compares its answers, field
// by field, with those recorded from Apache Kafka. ../../differential/README.md gives their language.
//
// It shares no code with kserve. A script is parsed into steps (script.go), whose fields are terms
// (term.go) that fill a request (fill.go, batch.go). A [Session] sends them (session.go), and writes
// each response as text in the same notation, less what must differ (render.go, masks.go).
package scenario
