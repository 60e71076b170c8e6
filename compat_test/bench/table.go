package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A figure is one measurement for the row with that label.
type figure struct {
	label string
	unit  unit
	value float64
}

func (f figure) String() string { return number(f.value) + " " + f.unit.name }

type unit struct {
	name         string
	moreIsBetter bool
}

var (
	milliseconds          = unit{name: "ms"}
	kibibytes             = unit{name: "KiB"}
	mebibytes             = unit{name: "MiB"}
	percent               = unit{name: "%"}
	percentOfCore         = unit{name: "% of a core"}
	count                 = unit{name: "count"}
	times                 = unit{name: "×"}
	megabytesPerSecond    = unit{name: "MB/s", moreIsBetter: true}
	megabytesPerCPUSecond = unit{name: "MB/CPU-s", moreIsBetter: true}
	perSecond             = unit{name: "per s", moreIsBetter: true}
	perCPUSecond          = unit{name: "per CPU-s", moreIsBetter: true}
)

// A table keeps its rows in the order of their first figures.
type table struct{ rows []*row }

type row struct {
	label  string
	unit   unit
	values [sides][]float64 // sorted
}

func (t *table) add(s side, figures []figure) {
	for _, f := range figures {
		i := slices.IndexFunc(t.rows, func(r *row) bool { return r.label == f.label && r.unit == f.unit })
		if i < 0 {
			i, t.rows = len(t.rows), append(t.rows, &row{label: f.label, unit: f.unit})
		}
		r := t.rows[i]
		r.values[s] = append(r.values[s], f.value)
		slices.Sort(r.values[s])
	}
}

// markdown gives each side's median with its least and greatest value, and the ratio of the
// medians, turned so that above 1 kserve is ahead. It leaves out a row that one side lacks.
func (t *table) markdown() string {
	var out strings.Builder
	for _, r := range t.rows {
		ours, theirs := r.values[kserveSide], r.values[kafkaSide]
		if len(ours) == 0 || len(theirs) == 0 {
			continue
		}
		ratio := median(theirs) / median(ours)
		if r.unit.moreIsBetter {
			ratio = 1 / ratio
		}
		lead := number(ratio) + "×"
		if min(median(ours), median(theirs)) <= 0 {
			lead = "" // too little to measure
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s | %s |\n", r.label, r.unit.name, spread(ours), spread(theirs), lead)
	}
	if out.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("| Row | Unit | %s | %s | kserve's lead |\n|---|---|--:|--:|--:|\n%s", kserveSide, kafkaSide, &out)
}

// markdownAlone gives the rows that kserve alone has.
func (t *table) markdownAlone() string {
	var out strings.Builder
	for _, r := range t.rows {
		if len(r.values[kafkaSide]) == 0 {
			fmt.Fprintf(&out, "| %s | %s | %s |\n", r.label, r.unit.name, spread(r.values[kserveSide]))
		}
	}
	if out.Len() == 0 {
		return ""
	}
	return fmt.Sprintf("\n| Row | Unit | %s |\n|---|---|--:|\n%s", kserveSide, &out)
}

func spread(sorted []float64) string {
	if len(sorted) == 1 {
		return number(sorted[0])
	}
	return fmt.Sprintf("%s (%s–%s)", number(median(sorted)), number(sorted[0]), number(sorted[len(sorted)-1]))
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// percentile returns the least value that p percent of the values do not exceed.
func percentile(sorted []float64, p float64) float64 {
	return sorted[int(math.Ceil(p*float64(len(sorted))/100))-1]
}

// number keeps three significant digits, and all that stand before the point.
func number(v float64) string {
	decimals := 0
	if v > 0 && v < 100 {
		decimals = 2 - int(math.Floor(math.Log10(v)))
	}
	return strconv.FormatFloat(v, 'f', decimals, 64)
}
