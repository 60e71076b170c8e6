package recovery

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/state/backup"
)

const maxLossLines = 10

// sizeInWords always has one decimal, which [humanize.Bytes] drops from 10 units on.
func sizeInWords(bytes int64) string {
	if bytes < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, prefix := humanize.ComputeSI(float64(bytes))
	return fmt.Sprintf("%.1f %sB", value, prefix)
}

func contentsInWords(s backup.Summary) string {
	return fmt.Sprintf("generation %d of cluster %s as of %s (topics: %d, partitions: %d, groups: %d, records: %s)",
		s.Generation, cli.AsOneWord(s.ClusterID), s.Began.Format(time.RFC3339), s.Topics, s.Partitions, s.Groups, sizeInWords(s.Bytes))
}

// lossesInWords describes the records that the cluster has lost, the latest losses first.
func lossesInWords(s backup.Summary) (lines []string) {
	losses := slices.SortedStableFunc(slices.Values(s.Losses), func(a, b backup.Loss) int { return b.Generation - a.Generation })
	for _, l := range losses[:min(len(losses), maxLossLines)] {
		lines = append(lines, fmt.Sprintf("%s-%d has lost offsets %d to %d, which generation %d still has: "+
			"restore it with --generation %[5]d", l.Topic, l.Partition, l.From, l.Next-1, l.Generation))
	}
	if more := len(losses) - maxLossLines; more > 0 {
		lines = append(lines, fmt.Sprintf("there are %d more such losses, which --json lists", more))
	}
	return lines
}

// printLines prints a result as JSON, or else as lines of text.
func printLines[T any](w io.Writer, asJSON bool, result T, lines ...string) error {
	return cli.Print(w, asJSON, result, strings.Join(lines, "\n")+"\n")
}
