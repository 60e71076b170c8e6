// Package cluster tests kserve processes that are started, stopped, killed, frozen, cut off, upgraded, short of
// resources, or sent malformed requests.
package cluster
