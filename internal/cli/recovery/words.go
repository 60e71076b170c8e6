package recovery

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/state/backup"
)

const maxLossLines = 10

func sizeInWords(bytes int64) string {
	size, units := float64(bytes), []string{"kB", "MB", "GB", "TB"}
	if size < 1000 {
		return fmt.Sprintf("%d B", bytes)
	}
	for size /= 1000; size >= 1000 && len(units) > 1; size /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%.1f %s", size, units[0])
}

func contentsInWords(s backup.Summary) string {
	return fmt.Sprintf("generation %d of cluster %s as of %s (topics: %d, partitions: %d, groups: %d, records: %s)",
		s.Generation, cli.AsOneWord(s.ClusterID), s.Began.Format(time.RFC3339), s.Topics, s.Partitions, s.Groups, sizeInWords(s.Bytes))
}

// lossesInWords has the latest losses first.
func lossesInWords(s backup.Summary) (lines []string) {
	losses := slices.SortedStableFunc(slices.Values(s.Losses), func(a, b backup.Loss) int { return b.Generation - a.Generation })
	for _, l := range losses[:min(len(losses), maxLossLines)] {
		lines = append(lines, fmt.Sprintf("%s-%d has lost offsets %d to %d, which generation %d still has: restore it with --generation %[5]d",
			l.Topic, l.Partition, l.From, l.Next-1, l.Generation))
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
