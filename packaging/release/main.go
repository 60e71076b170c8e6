// Release builds kserve's release archives and their checksums. Run it at the top of the repository:
//
//	go run ./packaging/release -version 1.2.3
//
// The same source and Go version give the same bytes, on any machine and at any time.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
)

// versionForm is a semantic version, which is safe in a file name and among the linker's flags.
var versionForm = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)

func main() {
	version := flag.String("version", "", "the version to stamp, such as 1.2.3")
	targets := flag.String("targets", allTargets, "what to build for, as OS/ARCH,...")
	out := flag.String("out", "dist", "the directory to write to")
	flag.Parse()
	if err := run(*version, *targets, *out, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(version, targetList, out string, extra []string) error {
	if len(extra) > 0 {
		return fmt.Errorf("unexpected argument %q: there are only flags, which -help lists", extra[0])
	}
	if !versionForm.MatchString(version) {
		return fmt.Errorf("-version is %q: give one such as 1.2.3 or 1.2.3-rc.1", version)
	}
	targets, err := parseTargets(targetList)
	if err != nil {
		return err
	}
	if _, err := os.Stat(mainPackage); err != nil {
		return errors.New(mainPackage + " is not here: run this at the top of kserve's repository")
	}
	r := release{version: version, source: os.DirFS("."), out: out, build: compile}
	written, err := r.write(targets)
	for _, path := range written {
		fmt.Println(path)
	}
	return err
}
