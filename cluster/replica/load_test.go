package replica

import (
	"testing"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/log"
)

func TestOnlyAnImageThatDescendsFromTheAssignmentDeletes(t *testing.T) {
	term, directory := metadata.NewUUID(), metadata.NewUUID()
	store := metadata.NewStore()
	entry := metadata.Encode([]metadata.Record{&metadata.FormatSet{Format: metadata.Format2}, &metadata.TermBegun{ID: term}})
	if err := store.Apply(5, entry); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		assignment log.Assignment
		want       disposal
	}{
		"assigned in this history":   {log.Assignment{Term: term, Index: 5, Directory: directory}, deleted},
		"assigned in its future":     {log.Assignment{Term: term, Index: 6, Directory: directory}, otherHistory},
		"assigned in another":        {log.Assignment{Term: metadata.NewUUID(), Index: 5, Directory: directory}, otherHistory},
		"assigned to another broker": {log.Assignment{Term: term, Index: 5, Directory: metadata.NewUUID()}, otherDirectory},
		"of format 1":                {log.Assignment{}, noEvidence},
	} {
		if got := disposalOf(tc.assignment, store.Image(), directory); got != tc.want {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}
