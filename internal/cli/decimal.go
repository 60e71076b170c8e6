package cli

import (
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/alecthomas/kong"
)

// Kong and package flag read numbers as Go's source has them, where 010 is 8 and 0x10 is 16. Kafka's
// tools read decimal digits alone, and so does every flag and argument here.

// ParseWhole reads a decimal number from least to most.
func ParseWhole(text string, least, most int64) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%.40q is not a whole number from %d to %d in decimal digits", text, least, most)
	}
	return n, nil
}

// DecimalNumbers returns the options with which kong reads whole numbers as decimal.
func DecimalNumbers() (options []kong.Option) {
	for _, kind := range []reflect.Kind{
		reflect.Int, reflect.Int8, reflect.Int16, reflect.Int32, reflect.Int64,
		reflect.Uint, reflect.Uint8, reflect.Uint16, reflect.Uint32, reflect.Uint64,
	} {
		options = append(options, kong.KindMapper(kind, kong.MapperFunc(decodeWhole)))
	}
	return options
}

func decodeWhole(ctx *kong.DecodeContext, target reflect.Value) error {
	token, err := ctx.Scan.PopValue("number")
	if err != nil {
		return err
	}
	most := int64(math.MaxInt64) >> (64 - target.Type().Bits())
	least := -most - 1
	if target.CanUint() {
		least = 0
	}
	n, err := ParseWhole(token.String(), least, most)
	if err != nil {
		return err
	}
	target.Set(reflect.ValueOf(n).Convert(target.Type()))
	return nil
}
