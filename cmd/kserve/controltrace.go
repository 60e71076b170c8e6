package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"

	"github.com/kserve-broker/kserve/internal/intercept"
)

type traceCommand struct {
	httpFlags
	ClientID string `placeholder:"ID" help:"Only this client id."`
	API      string `name:"api" placeholder:"NAME" help:"Only this API, such as Produce."`
	Topic    string `placeholder:"NAME" help:"Only requests that name this topic."`
	Internal bool   `help:"Also the requests between brokers."`
	Verbose  bool   `help:"Add each request and response, decoded. --json always has them."`
}

func (*traceCommand) Help() string {
	return `Runs until it is interrupted. It shows no credentials and no records.

Examples:
  kserve trace
  kserve trace --api Produce --topic orders --verbose
  kserve trace --client-id billing --json`
}

func (c *traceCommand) Run() error {
	query := url.Values{"client_id": {c.ClientID}, "api": {c.API}, "topic": {c.Topic}, "internal": {strconv.FormatBool(c.Internal)}}
	stream, err := c.open(http.MethodGet, "/trace?"+query.Encode(), nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	fmt.Fprintln(os.Stderr, "tracing; Ctrl-C ends it")
	for lines := json.NewDecoder(stream); ; {
		var line json.RawMessage
		if err := lines.Decode(&line); err != nil {
			return fmt.Errorf("the trace has ended, most likely because the server has stopped or has come to need a token: %w", err)
		}
		text, err := c.format(line)
		if err != nil {
			return fmt.Errorf("the trace is not kserve's: %w: check --http", err)
		}
		if _, err := fmt.Println(text); err != nil {
			return err
		}
	}
}

func (c *traceCommand) format(line json.RawMessage) (string, error) {
	if c.JSON {
		return escapeUnprintable(string(line)), nil
	}
	var e intercept.Event
	if err := json.Unmarshal(line, &e); err != nil {
		return "", err
	}
	text := describeEvent(e)
	if e.Lost > 0 {
		text = fmt.Sprintf("(%d requests are missing here, as the trace was read too slowly)\n%s", e.Lost, text)
	}
	if c.Verbose {
		text += "\n  > " + escapeUnprintable(string(e.Request))
		if len(e.Response) > 0 {
			text += "\n  < " + escapeUnprintable(string(e.Response))
		}
	}
	return text, nil
}

func describeEvent(e intercept.Event) string {
	list := func(texts []string) string {
		var words []string
		for _, text := range texts {
			words = append(words, asOneWord(text))
		}
		return strings.Join(words, ",")
	}
	line := fmt.Sprintf("%s broker=%d client=%s %s v%d", e.Time.Local().Format("15:04:05.000"), e.Broker, asOneWord(e.ClientID), asOneWord(e.API), e.Version)
	if len(e.Topics) > 0 {
		line += " topics=" + list(e.Topics)
	}
	line += fmt.Sprintf(" %.1fms", e.DurationMS)
	if len(e.Errors) > 0 {
		line += " errors=" + list(e.Errors)
	}
	if e.Fault != 0 {
		line += fmt.Sprintf(" fault=%d", e.Fault)
	}
	if e.Closed {
		line += " closed"
	}
	return line
}
