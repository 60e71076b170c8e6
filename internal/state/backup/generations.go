package backup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/base/backoff"
	"github.com/kserve-broker/kserve/base/objstore"
)

const (
	// rootName is the object that states the URL's format. In format 1 it is the only manifest.
	rootName         = "kserve-backup.json"
	generationPrefix = "generations/"
	// runPattern matches the text of a [run].
	runPattern = `\d{10}-[0-9a-f]{8}`
)

var errNoBackup = errors.New("no backup has ever finished here, as " + rootName +
	" is missing or lists none: check the URL, or run kserve backup again")

// A run names one attempt at a generation, by the generation's number and a random part. Every object that the attempt
// stores has the run in its name. So two runs never write the same object, and a pruned name is never used again.
type run string

func runOf(number int, random []byte) run { return run(fmt.Sprintf("%010d-%x", number, random[:4])) }

func newRun(number int) run {
	var random [4]byte
	_, _ = rand.Read(random[:]) // Read never fails.
	return runOf(number, random[:])
}

// number returns the generation's number. It is 0 for the empty run, which the chunks of format 1 have.
func (r run) number() int {
	digits, _, _ := strings.Cut(string(r), "-")
	n, _ := strconv.Atoi(digits)
	return n
}

func (r run) manifestName() string { return generationPrefix + string(r) + ".json" }

// A generation is a manifest that has been found, but not read.
type generation struct {
	run
	object string
}

// catalog lists the generations at a URL.
type catalog struct {
	store objstore.Store
	// generations has the oldest first. Two have the same number only if a run was killed as it lost a race.
	generations []generation
	// root is nil if rootName is missing or damaged.
	root        *envelope
	rootMissing bool
}

func listGenerations(ctx context.Context, store objstore.Store) (found []generation, _ error) {
	ours := regexp.MustCompile(`^` + generationPrefix + `(` + runPattern + `)\.json$`)
	err := store.List(ctx, generationPrefix, func(name string) error {
		if match := ours.FindStringSubmatch(name); match != nil {
			found = append(found, generation{run(match[1]), name})
		}
		return nil
	})
	slices.SortFunc(found, func(a, b generation) int { return cmp.Compare(a.run, b.run) })
	return found, err
}

// openCatalog lists a store's generations, and changes nothing. A manifest in rootName counts as generation 1.
func openCatalog(ctx context.Context, store objstore.Store) (*catalog, error) {
	root, err := readEnvelope(ctx, store, rootName)
	rootDamaged := errors.Is(err, errDamaged)
	c := &catalog{store: store, root: root, rootMissing: errors.Is(err, fs.ErrNotExist)}
	if err != nil && !rootDamaged && !c.rootMissing {
		return nil, err
	}
	c.generations, err = listGenerations(ctx, store)
	if err != nil {
		return nil, err
	}
	switch {
	case rootDamaged && len(c.generations) == 0:
		c.generations = []generation{{runOf(1, make([]byte, 4)), rootName}}
	case root != nil && root.Backup != nil:
		first := runOf(1, root.SHA256[:])
		others := slices.DeleteFunc(c.generations, func(g generation) bool { return g.run == first })
		c.generations = slices.Insert(others, 0, generation{first, rootName})
	}
	return c, nil
}

// newest returns the highest generation number, or 0.
func (c *catalog) newest() int {
	if len(c.generations) == 0 {
		return 0
	}
	return c.generations[len(c.generations)-1].number()
}

func (c *catalog) numbered(number int) []generation {
	return slices.DeleteFunc(slices.Clone(c.generations), func(g generation) bool { return g.number() != number })
}

// load returns a generation's manifest. Number 0 means the newest. It never falls back on another generation.
func (c *catalog) load(ctx context.Context, number int) (*manifest, error) {
	candidates := c.numbered(cmp.Or(number, c.newest()))
	switch {
	case len(c.generations) == 0:
		return nil, errNoBackup
	case len(candidates) == 0:
		return nil, fmt.Errorf("there is no generation %d: kserve restore --list shows those that there are", number)
	}
	// If two runs have the same number, the one that lost the race may list chunks that the other has pruned.
	for _, g := range candidates[1:] {
		m, err := loadManifest(ctx, c.store, g)
		if err == nil && m.checkStored(ctx, c.store) == nil {
			return m, nil
		}
	}
	return loadManifest(ctx, c.store, candidates[0])
}

// parent returns the newest manifest that can be read, or nil if there is no generation. The notes name the damaged
// ones after it.
func (c *catalog) parent(ctx context.Context) (m *manifest, notes []string, err error) {
	for _, g := range slices.Backward(c.generations) {
		m, err = loadManifest(ctx, c.store, g)
		if !errors.Is(err, errDamaged) {
			break
		}
		notes = append(notes, fmt.Sprintf("generation %d cannot be restored, as %s is damaged", g.number(), g.object))
	}
	return m, notes, err
}

// raiseFormat writes format 2 into rootName, so that a release that does not know generations refuses the URL. If
// rootName holds a manifest, that is first marked as format 2 and then moved, so that a kill at any step loses nothing.
func (c *catalog) raiseFormat(ctx context.Context) error {
	holdsManifest := c.root != nil && c.root.Backup != nil
	if holdsManifest {
		marked := envelope{formatVersion, c.root.SHA256, c.root.Backup}
		for _, name := range []string{rootName, c.generations[0].manifestName()} {
			if err := marked.write(ctx, c.store, name); err != nil {
				return err
			}
		}
	}
	if holdsManifest || c.rootMissing {
		return envelope{Format: formatVersion}.write(ctx, c.store, rootName)
	}
	return nil
}

// Listed is one generation in a list. Its JSON form is offered to users.
type Listed struct {
	Summary
	// Error says why the manifest cannot be read. The summary then has only the generation's number.
	Error string `json:"error,omitempty"`
}

// List describes every generation, the oldest first. It reads no chunk.
func List(ctx context.Context, store objstore.Store) ([]Listed, error) {
	c, err := openCatalog(ctx, store)
	if err != nil {
		return nil, err
	}
	if len(c.generations) == 0 {
		return nil, errNoBackup
	}
	var list []Listed
	for _, g := range c.generations {
		m, err := loadManifest(ctx, store, g)
		switch {
		case err == nil:
			list = append(list, Listed{Summary: c.summary(m)})
		case ctx.Err() != nil, backoff.IsRetriable(err):
			return nil, err
		default:
			list = append(list, Listed{Summary{Generation: g.number(), Losses: []Loss{}}, err.Error()})
		}
	}
	return list, nil
}
