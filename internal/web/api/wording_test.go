package api

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestNoMessageNamesARoute reads the packages whose errors the pages show, so it covers errors that are hard to bring about.
func TestNoMessageNamesARoute(t *testing.T) {
	route := regexp.MustCompile(`/api/v1|/readyz|/healthz`)
	// These are paths and patterns of routes, not sentences.
	isAddress := regexp.MustCompile(`^"([A-Z]+ )?/\S*"$`).MatchString
	for _, dir := range []string{
		".", "..", "../console",
		"../../observe/inspect", "../../node/fleet", "../../fault", "../../fault/rules", "../../observe/trace",
		"../../admin", "../../observe/browse", "../../observe/query", "../../observe/relay",
	} {
		names, err := filepath.Glob(filepath.Join(dir, "*.go"))
		if err != nil || len(names) == 0 {
			t.Fatalf("%s has no Go files: %v", dir, err)
		}
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			positions := token.NewFileSet()
			file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if text, ok := node.(*ast.BasicLit); ok && route.MatchString(text.Value) && !isAddress(text.Value) {
					t.Errorf("%s: a person may read %s", positions.Position(text.Pos()), text.Value)
				}
			}
		}
	}
}
