// Package clients tests kserve with real clients and with Kafka's own tools: round trips, groups, transactions,
// logins, Kafka Streams and Kafka Connect.
package clients
