package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// releasesDir has a file for each older release of Kafka, with the answers in which it differs from 4.4.
const releasesDir = "compat_test/differential/releases"

// olderPage lists the differences that only older releases show.
const olderPage = "docs/older-kafka.md"

// loadAmendments reads the file of a release. One that has not been recorded is empty.
func loadAmendments(release string) (*scenario.File, error) {
	dir, err := fromRoot(releasesDir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, release+".txt")
	f, err := scenario.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &scenario.File{Path: path}, nil
	}
	return f, err
}

// loadOlder returns the chosen scenarios with the answers of 4.4, and a release's amendments to those.
func loadOlder(only *regexp.Regexp, release string) (*suite, *scenario.File, error) {
	s, err := loadSuite(only)
	if err != nil {
		return nil, nil, err
	}
	scenario.PrepareForOlder(s.scenarios)
	listed, listErr := listedIn(olderPage)
	s.listed = append(s.listed, listed...)
	amendments, err := loadAmendments(release)
	return s, amendments, errors.Join(listErr, err)
}

// withOlder compares kserve with an older release, after recording that release's answers if it is asked to.
func (o options) withOlder(ctx context.Context, only *regexp.Regexp) error {
	if o.bootstrap != "" || o.kafka != "" || o.random > 0 {
		return errors.New("-release goes with none of -bootstrap, -kafka and -random")
	}
	s, amendments, err := loadOlder(only, o.release)
	if err != nil {
		return err
	}
	subject, err := startKserveAs(ctx, o.release)
	if err != nil {
		return err
	}
	defer subject.close()
	if o.record {
		return o.recordOlder(ctx, s, amendments, subject)
	}
	if len(amendments.Scenarios) == 0 {
		return fmt.Errorf("there is no %s: add -record", amendments.Path)
	}
	if _, err := scenario.Amend(s.scenarios, amendments); err != nil {
		return err
	}
	return s.replay(ctx, subject)
}

// recordOlder writes the amendments to the chosen scenarios anew, and keeps the others. It reports how kserve did.
func (o options) recordOlder(ctx context.Context, s *suite, previous *scenario.File, subject *clusters) error {
	kafka, err := startKafka(ctx, "", o.release)
	if err != nil {
		return err
	}
	defer kafka.close()
	runs := scenario.OlderRuns{
		Kafka:  scenario.PlayAll(ctx, s.scenarios, kafka.targets...),
		Again:  scenario.PlayAll(ctx, s.scenarios, kafka.targets...),
		Kserve: scenario.PlayAll(ctx, s.scenarios, subject.targets...),
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	next := runs.Amendments(previous)
	if o.run != "" {
		next.Scenarios = append(slices.DeleteFunc(previous.Scenarios, s.has), next.Scenarios...)
	}
	if err := os.WriteFile(next.Path, []byte(next.String()), 0o644); err != nil {
		return err
	}
	written, err := loadAmendments(o.release)
	if err == nil {
		_, err = scenario.Amend(s.scenarios, written)
	}
	if err != nil {
		return err
	}
	return errors.Join(report(os.Stdout, runs.Kserve), s.checkListed())
}

// has reports whether the suite has the scenario that an amendment is for.
func (s *suite) has(amendment *scenario.Scenario) bool {
	return slices.ContainsFunc(s.scenarios, func(sc *scenario.Scenario) bool { return sc.Title == amendment.Title })
}
