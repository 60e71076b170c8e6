// Command chart draws the last column of the table in docs/performance.md as bars, in SVG:
//
//	go run ./compat_test/bench/chart <docs/performance.md >docs/images/performance.svg
package main

import (
	"fmt"
	"html"
	"io"
	"log"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// The layout, in pixels. The scale is logarithmic, and even is where a lead of 1 lies.
const (
	width, rowHeight, top = 980, 19, 46
	even, perDecade       = 540, 115
)

var row = regexp.MustCompile(`(?m)^\| ([^|]+) \| ([^|]+) \| [^|]+ \| [^|]+ \| ([\d.]+)× \|`)

func main() {
	page, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(draw(string(page)))
}

func draw(page string) string {
	var out strings.Builder
	rows := row.FindAllStringSubmatch(page, -1)
	height := top + rowHeight*len(rows) + 8
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="#1c2230">
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="%d" y="18" font-weight="bold">kserve's lead over Apache Kafka</text>
`, width, height, even)
	for decade := range 4 {
		x := even + decade*perDecade
		fmt.Fprintf(&out, `<path d="M%d %dV%d" stroke="#d5d9e0"/><text x="%[1]d" y="%[4]d" text-anchor="middle">%.0[5]f×</text>`+"\n", x, top-4, height-6, top-9, math.Pow10(decade))
	}
	for i, r := range rows {
		lead, _ := strconv.ParseFloat(r[3], 64) // the pattern has checked it
		y, length, colour := top+i*rowHeight, perDecade*math.Log10(lead), "#2f5fd0"
		if lead < 1 {
			colour = "#c2410c"
		}
		fmt.Fprintf(&out, `<text x="%d" y="%d" text-anchor="end">%s (%s)</text><rect x="%.0f" y="%d" width="%.0f" height="13" fill="%s"/><text x="%.0f" y="%[2]d">%[10]s×</text>`+"\n",
			even-100, y+11, html.EscapeString(r[1]), html.EscapeString(r[2]), even+min(length, 0), y, math.Abs(length), colour, even+max(length, 0)+5, r[3])
	}
	return out.String() + "</svg>\n"
}
