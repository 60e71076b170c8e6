package config

import (
	"errors"
	"regexp"
	"strings"
	"time"
)

// OffsetReset is a value of share.auto.offset.reset: where a share group starts in a partition that it has not read.
type OffsetReset struct {
	Strategy ResetStrategy
	Duration time.Duration // how far back ResetByDuration looks
}

// ResetStrategy is the kind of an [OffsetReset].
type ResetStrategy int8

// The strategies. The zero value is the default.
const (
	ResetToLatest ResetStrategy = iota
	ResetToEarliest
	ResetByDuration
)

var errOffsetReset = errors.New("must be earliest, latest or by_duration:PnDTnHnMn.nS")

func parseOffsetReset(text string) (OffsetReset, error) {
	switch text {
	case "latest":
		return OffsetReset{Strategy: ResetToLatest}, nil
	case "earliest":
		return OffsetReset{Strategy: ResetToEarliest}, nil
	}
	period, named := strings.CutPrefix(text, "by_duration:")
	if !named {
		return OffsetReset{}, errOffsetReset
	}
	duration, valid := parseISODuration(period)
	if !valid {
		return OffsetReset{}, errOffsetReset
	}
	return OffsetReset{Strategy: ResetByDuration, Duration: duration}, nil
}

// longestLookBack is a century, which reaches before any record and still fits a time.Duration.
const longestLookBack = longestRetentionMinutes * time.Minute

// parseISODuration reads a duration of days, hours, minutes and seconds in the form of ISO 8601, such as P1DT12H.
func parseISODuration(text string) (duration time.Duration, valid bool) {
	text = strings.ToUpper(text)
	parts := regexp.MustCompile(`^P(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:[.,]\d{0,9})?)S)?)?$`).FindStringSubmatch(text)
	if parts == nil || text == "P" || strings.HasSuffix(text, "T") {
		return 0, false
	}
	var total float64
	for i, unit := range []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second} {
		count, _ := ParseDecimal(strings.Replace(parts[i+1], ",", ".", 1)) // a part that is left out counts as 0
		total += count * float64(unit)
	}
	return time.Duration(min(total, float64(longestLookBack))), true
}
