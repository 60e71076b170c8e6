package scenario

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// A File is a list of scenarios.
type File struct {
	Path      string
	Scenarios []*Scenario
	tail      []string // comments after the last step
}

// A Scenario is steps that are run in order, once for each version that it sweeps.
type Scenario struct {
	Title string
	Place string // file and line
	Needs []string
	// Sweep is the API that it is run at each version of, if Versions is not nil.
	Sweep    kmsg.Key
	Versions []int16
	Steps    []*Step
}

// A Step is one line, with the answers recorded for it.
type Step struct {
	Text string
	// Differs names the listed difference for which kserve answers otherwise, or is empty.
	Differs string
	// Kafka and Kserve hold the answer for each swept version. Kserve is used only with Differs.
	Kafka, Kserve Answers

	line    int
	source  []string // as written, with the comments before it
	amended bool     // it has answers of an older release
}

// Answers are by version. A scenario that sweeps nothing has just version 0.
type Answers map[int16]string

// runs lists the versions at which the scenario is run.
func (s *Scenario) runs() []int16 {
	if s.Versions == nil {
		return []int16{0}
	}
	return s.Versions
}

// Subject names the API that the scenario is about: the one that it sweeps, or else the last that
// it sends.
func (s *Scenario) Subject() string {
	if s.Versions != nil {
		return s.Sweep.Name()
	}
	for _, step := range slices.Backward(s.Steps) {
		if words := strings.Fields(step.Text); len(words) > 1 && strings.HasSuffix(words[0], ">") {
			name, _, _ := strings.Cut(words[1], "@")
			return name
		}
	}
	return ""
}

// ReadFile reads a file of scenarios.
func ReadFile(path string) (*File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, string(text))
}

// Parse reads the text of a file. An indented line continues the one before it.
func Parse(path, text string) (*File, error) {
	f := &File{Path: path}
	lines := strings.Split(strings.TrimRight(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"), "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		f.tail = append(f.tail, lines[i])
		step := &Step{Text: strings.TrimSpace(lines[i]), line: i + 1}
		if step.Text == "" || step.Text[0] == '#' {
			continue
		}
		for ; i+1 < len(lines) && strings.HasPrefix(lines[i+1], " "); i++ {
			f.tail, step.Text = append(f.tail, lines[i+1]), step.Text+" "+strings.TrimSpace(lines[i+1])
		}
		step.source, f.tail = f.tail, nil
		if err := f.add(step); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, step.line, err)
		}
	}
	return f, nil
}

func (f *File) add(step *Step) (err error) {
	verb, rest, _ := strings.Cut(step.Text, " ")
	if verb == "scenario" {
		f.Scenarios = append(f.Scenarios, &Scenario{Title: rest, Place: fmt.Sprint(f.Path, ":", step.line), Steps: []*Step{step}})
		return nil
	}
	if len(f.Scenarios) == 0 {
		return fmt.Errorf("%q comes before the first scenario", verb)
	}
	s := f.Scenarios[len(f.Scenarios)-1]
	switch last := s.Steps[len(s.Steps)-1]; verb {
	case "<":
		return last.Kafka.parse(rest, s.runs())
	case "=":
		return last.Kserve.parse(rest, s.runs())
	case "differs":
		last.Differs, last.source = rest, append(last.source, step.source...)
		return nil
	case "needs":
		s.Needs = append(s.Needs, strings.Fields(rest)...)
	case "each":
		name, span, _ := strings.Cut(rest, " ")
		s.Sweep, err = keyNamed(name)
		if err != nil {
			return err
		}
		s.Versions = KafkaVersions(s.Sweep)
		if span != "" {
			s.Versions, err = parseSpans(span)
		}
	}
	s.Steps = append(s.Steps, step)
	return err
}

var spansPattern = regexp.MustCompile(`^v([0-9,-]+): `)

func (a *Answers) parse(text string, versions []int16) (err error) {
	if m := spansPattern.FindStringSubmatch(text); m != nil {
		text = text[len(m[0]):]
		versions, err = parseSpans(m[1])
	}
	for _, v := range versions {
		a.set(v, text)
	}
	return err
}

func (a *Answers) set(version int16, text string) {
	if *a == nil {
		*a = Answers{}
	}
	(*a)[version] = text
}

// parseSpans reads versions written as 0-3,7.
func parseSpans(text string) (versions []int16, err error) {
	for span := range strings.SplitSeq(text, ",") {
		ends := strings.Split(span, "-")
		low, lowErr := strconv.ParseInt(ends[0], 10, 8)
		high, highErr := strconv.ParseInt(ends[len(ends)-1], 10, 8)
		if lowErr != nil || highErr != nil || high < low {
			return nil, fmt.Errorf("%q is not a list of versions such as 0-3,7", text)
		}
		for v := low; v <= high; v++ {
			versions = append(versions, int16(v))
		}
	}
	return versions, nil
}

// Spans writes rising versions as 0-3,7.
func Spans(versions []int16) string {
	var spans []string
	for i := 0; i < len(versions); i++ {
		span, first := strconv.Itoa(int(versions[i])), i
		for i+1 < len(versions) && versions[i+1] == versions[i]+1 {
			i++
		}
		if i > first {
			span += "-" + strconv.Itoa(int(versions[i]))
		}
		spans = append(spans, span)
	}
	return strings.Join(spans, ",")
}

// String returns the file as it was written, with the answers that it has now.
func (f *File) String() string {
	var lines []string
	for _, s := range f.Scenarios {
		for _, step := range s.Steps {
			lines = slices.Concat(lines, step.source, step.Kafka.lines("<", s.runs()))
			if step.Differs != "" {
				lines = append(lines, step.Kserve.lines("=", s.runs())...)
			}
		}
	}
	return strings.Join(append(lines, f.tail...), "\n") + "\n"
}

// lines writes each different answer once, with the versions that give it.
func (a Answers) lines(mark string, runs []int16) (lines []string) {
	written := map[string]bool{"": true}
	for _, v := range runs {
		text := a[v]
		if written[text] {
			continue
		}
		written[text] = true
		if same := slices.DeleteFunc(slices.Clone(runs), func(other int16) bool { return a[other] != text }); len(same) < len(runs) {
			text = "v" + Spans(same) + ": " + text
		}
		lines = append(lines, wrap(mark+" "+text)...)
	}
	return lines
}

// wrap breaks a long answer between the elements of its lists.
func wrap(text string) (lines []string) {
	const width = 160
	line := ""
	for _, piece := range strings.SplitAfter(text, "} ") {
		if line != "" && len(line)+len(piece) > width && !strings.HasPrefix(piece, " ") {
			lines, line = append(lines, strings.TrimSuffix(line, " ")), "    "
		}
		line += piece
	}
	return append(lines, line)
}
