package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/kong"
)

// Completion is the command that prints a shell's completion script for the grammar that it is in.
type Completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Help is shown by kong.
func (*Completion) Help() string {
	return examples("source <(kserve completion bash)", "source <(kserve completion zsh)", "kserve completion fish | source")
}

// The scripts find the command so far by following the words that name one, and offer what may
// come next. They are given the patterns of all commands, and a case for each.
const (
	bashScript = `_kserve() {
  local at=kserve word offers i
  for ((i = 1; i < COMP_CWORD; i++)); do
    word=${COMP_WORDS[i]}
    case "$at/$word" in %s) at="$at/$word" ;; esac
  done
  case "$at" in
%s  esac
  word=${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=($(compgen -W "$offers" -- "$word"))
  [[ $word == -* ]] || COMPREPLY=($(printf '%%s\n' "${COMPREPLY[@]}" | grep -v '^-' || true))
}
complete -o default -F _kserve kserve
`
	zshPreamble = "(( $+functions[compdef] )) || { autoload -U compinit && compinit; }\nautoload -U bashcompinit && bashcompinit\n"
	fishScript  = `function __kserve_offers
  set -l at kserve
  for word in (commandline -opc)[2..-1]
    contains -- "$at/$word" %s; and set at "$at/$word"
  end
  switch $at
%s  end
end
complete -c kserve -a '(__kserve_offers)'
`
)

// Run prints the script.
func (c *Completion) Run(parsed *kong.Context, streams Streams) error {
	script, separator, oneCase := bashScript, "|", "    %s) offers='%s' ;;\n"
	switch c.Shell {
	case "zsh":
		script = zshPreamble + script
	case "fish":
		script, separator, oneCase = fishScript, " ", "    case %s\n      string split -- ' ' '%s'\n"
	}
	var (
		paths   []string
		cases   strings.Builder
		addCase func(path string, node *kong.Node)
	)
	addCase = func(path string, node *kong.Node) {
		paths = append(paths, path)
		fmt.Fprintf(&cases, oneCase, path, strings.Join(offers(node), " "))
		for _, child := range node.Children {
			addCase(path+"/"+child.Name, child)
		}
	}
	addCase("kserve", parsed.Model.Node)
	_, err := io.WriteString(streams.Out, fmt.Sprintf(script, strings.Join(paths, separator), cases.String()))
	return err
}

// offers lists the words that may follow a command.
func offers(node *kong.Node) (words []string) {
	for _, child := range node.Children {
		if !child.Hidden {
			words = append(words, child.Name)
		}
	}
	if len(node.Positional) > 0 && node.Positional[0].Enum != "" {
		words = append(words, node.Positional[0].EnumSlice()...)
	}
	if node.DefaultCmd != nil {
		node = node.DefaultCmd
	}
	for _, flags := range node.AllFlags(true) {
		for _, flag := range flags {
			words = append(words, "--"+flag.Name)
		}
	}
	return words
}
