package manual_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kserve-broker/kserve/base/must"
)

// The pages for contributors cite functions, files and stories, which a rename would otherwise leave behind.
func TestThePagesForContributorsNameWhatExists(t *testing.T) {
	const root = "../.."
	declared := declarations(t, root)
	goName := regexp.MustCompile(`^([a-z]+)(\.\w+){1,2}$`)
	path := regexp.MustCompile(`^\.?[a-z_]+/[a-z_/.]*$`)
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(root, name))
		return err == nil
	}
	// These look like names of ours, but are settings, Go's own names or output.
	foreign := regexp.MustCompile(`^(replica\.lag|broker\.session|min|transaction|fs|flush|delete)\.|^(testing/|dist/)`)

	for _, page := range []string{"docs/architecture.md", "CONTRIBUTING.md"} {
		text, err := os.ReadFile(filepath.Join(root, page))
		must.NoError(t, err)
		for _, quoted := range regexp.MustCompile("`([^`\n]+)`").FindAllStringSubmatch(string(text), -1) {
			name := quoted[1]
			switch {
			case foreign.MatchString(name):
			case path.MatchString(name):
				if !exists(name) {
					t.Errorf("%s cites %s, which is no file or folder", page, name)
				}
			case strings.HasSuffix(name, ".txt"):
				if !exists("cluster/replica/isr/testdata/" + name) {
					t.Errorf("%s cites %s, which is no story", page, name)
				}
			case goName.MatchString(name) && !declared[name]:
				t.Errorf("%s cites %s, which is not declared", page, name)
			}
		}
	}
}

// declarations returns every package.Name and package.Type.member below root.
func declarations(t *testing.T, root string) map[string]bool {
	declared := map[string]bool{}
	must.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && (entry.Name() == "node_modules" || entry.Name() == ".git") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(path, ".go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		pkg := strings.TrimSuffix(file.Name.Name, "_test")
		for _, decl := range file.Decls {
			for _, name := range namesOf(decl) {
				declared[pkg+"."+name] = true
			}
		}
		return nil
	}))
	return declared
}

func namesOf(decl ast.Decl) (names []string) {
	if function, ok := decl.(*ast.FuncDecl); ok {
		if function.Recv == nil {
			return []string{function.Name.Name}
		}
		for node := range ast.Preorder(function.Recv.List[0].Type) {
			if receiver, ok := node.(*ast.Ident); ok {
				return []string{receiver.Name + "." + function.Name.Name}
			}
		}
	}
	for _, spec := range decl.(*ast.GenDecl).Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			for _, name := range spec.Names {
				names = append(names, name.Name)
			}
		case *ast.TypeSpec:
			names = append(names, spec.Name.Name)
			for node := range ast.Preorder(spec.Type) {
				if field, ok := node.(*ast.Field); ok && len(field.Names) > 0 {
					names = append(names, spec.Name.Name+"."+field.Names[0].Name)
				}
			}
		}
	}
	return names
}
