package config

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// ParseDecimal reads a finite number such as 0.5 or 1e6. It refuses what only Go takes for one, such as 1_000 and 0x1p4.
func ParseDecimal(text string) (float64, error) {
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) || strings.ContainsAny(text, "_xX") {
		return 0, errors.New("must be a number, such as 0.5")
	}
	return number, nil
}
