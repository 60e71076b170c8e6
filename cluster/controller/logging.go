package controller

import (
	"fmt"
	"log/slog"
)

// maxNotes bounds the log lines for one entry, which may change every partition. Warnings and other lines are counted
// separately, so routine lines never crowd out the warning of an unclean election.
const maxNotes = 20

// note is a message that is logged once the decision is committed.
type note struct {
	warning bool
	text    string
}

// noteCounts counts a decision's notes, those past the limit included.
type noteCounts struct {
	warnings, others int
}

func (d *decision) info(format string, args ...any) {
	d.noted.others++
	if d.noted.others <= maxNotes {
		d.notes = append(d.notes, note{false, fmt.Sprintf(format, args...)})
	}
}

func (d *decision) warn(format string, args ...any) {
	d.noted.warnings++
	if d.noted.warnings <= maxNotes {
		d.notes = append(d.notes, note{true, fmt.Sprintf(format, args...)})
	}
}

// logNotes logs the notes of a decision that has been committed.
func (d *decision) logNotes(logger *slog.Logger) {
	for _, n := range d.notes {
		if n.warning {
			logger.Warn(n.text)
		} else {
			logger.Info(n.text)
		}
	}
	if omitted := d.noted.warnings - maxNotes; omitted > 0 {
		logger.Warn("more warnings about this change are left out; the console's timeline has its elections", "count", omitted)
	}
}
