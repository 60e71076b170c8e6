//go:build !unix

package limits

// descriptorLimit returns 0, as Windows has no limit on handles that a broker could reach.
func descriptorLimit() int { return 0 }
