// Package storage tests what kserve stores: the tier, backups, repairs and the formats of earlier releases.
package storage
