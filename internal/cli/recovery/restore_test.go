package recovery

import (
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/internal/state/backup"
)

// The generation that noticed a loss is soon deleted by --keep, so the later ones have to show it too.
func TestListNamesEachGenerationWithLostRecordsOnce(t *testing.T) {
	var losses []backup.Loss
	for _, generation := range []int{1, 3, 1} {
		losses = append(losses, backup.Loss{Gap: backup.Gap{Generation: generation, NoticedBy: generation + 1}})
	}
	text := listInWords([]backup.Listed{{Summary: backup.Summary{Generation: 6, Losses: losses}}})
	want := "  has lost records that generation 1 has; has lost records that generation 3 has\n"
	if !strings.HasSuffix(text, want) {
		t.Errorf("the list is %q, want it to end with %q", text, want)
	}
}
