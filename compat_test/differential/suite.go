package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/kserve-broker/kserve/compat_test/internal/scenario"
)

// These paths are from the root of the repository.
const (
	scenariosDir = "compat_test/differential/scenarios"
	manualPage   = "docs/compatibility.md"
)

// suite is the scenarios that were chosen, and the files that hold them.
type suite struct {
	files     []*scenario.File
	scenarios []*scenario.Scenario
	// listed are the deliberate differences that the manual has.
	listed []string
}

// fromRoot returns a path of the repository that the working directory is in.
func fromRoot(path string) (string, error) {
	for _, up := range []string{".", "..", "../.."} {
		if _, err := os.Stat(filepath.Join(up, path)); err == nil {
			return filepath.Join(up, path), nil
		}
	}
	return "", fmt.Errorf("there is no %s: run this from the root of kserve's repository", path)
}

var listedDifference = regexp.MustCompile("(?m)^\\| <a id=\"([a-z0-9-]+)\">")

// loadListed reads the ids of the deliberate differences from the manual.
func loadListed() ([]string, error) { return listedIn(manualPage) }

func listedIn(path string) (ids []string, err error) {
	page, err := fromRoot(path)
	if err != nil {
		return nil, err
	}
	manual, err := os.ReadFile(page)
	for _, m := range listedDifference.FindAllSubmatch(manual, -1) {
		ids = append(ids, string(m[1]))
	}
	return ids, err
}

func loadSuite(only *regexp.Regexp) (*suite, error) {
	dir, dirErr := fromRoot(scenariosDir)
	listed, listErr := loadListed()
	paths, globErr := filepath.Glob(filepath.Join(dir, "*.txt"))
	if err := errors.Join(dirErr, listErr, globErr); err != nil {
		return nil, err
	}
	s := &suite{listed: listed}
	for _, path := range paths {
		f, err := scenario.ReadFile(path)
		if err != nil {
			return nil, err
		}
		s.add(f, only)
	}
	if len(s.scenarios) == 0 {
		return nil, fmt.Errorf("no scenario matches %q", only)
	}
	return s, nil
}

func (s *suite) add(f *scenario.File, only *regexp.Regexp) {
	before := len(s.scenarios)
	for _, sc := range f.Scenarios {
		if !only.MatchString(filepath.Base(f.Path)) && !only.MatchString(sc.Title) {
			continue
		}
		s.scenarios = append(s.scenarios, sc)
	}
	if len(s.scenarios) > before {
		s.files = append(s.files, f)
	}
}

// checkListed returns an error if a scenario allows a difference that the manual does not list.
func (s *suite) checkListed() error {
	var errs []error
	for _, sc := range s.scenarios {
		for _, step := range sc.Steps {
			if step.Differs != "" && !slices.Contains(s.listed, step.Differs) {
				errs = append(errs, fmt.Errorf("%s: the difference %q is not listed in the manual", sc.Place, step.Differs))
			}
		}
	}
	return errors.Join(errs...)
}

// record rewrites the answers in the files. It plays each scenario twice, since one that Kafka does
// not answer alike each time would be a flaky test.
func (s *suite) record(ctx context.Context, theirs, ours *clusters) error {
	for _, r := range scenario.PlayAll(ctx, s.scenarios, theirs.targets...) {
		r.KeepAsKafka()
	}
	unsteady := failures(scenario.PlayAll(ctx, s.scenarios, theirs.targets...))
	for _, r := range scenario.PlayAll(ctx, s.scenarios, ours.targets...) {
		r.KeepAsKserve()
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, f := range s.files {
		if err := os.WriteFile(f.Path, []byte(f.String()), 0o644); err != nil {
			return err
		}
	}
	if len(unsteady) > 0 {
		return fmt.Errorf("recorded, but Kafka itself fails these, or answers otherwise a second time:\n%w", errors.Join(unsteady...))
	}
	return nil
}
