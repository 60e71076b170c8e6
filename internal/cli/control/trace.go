package control

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/cli"
	"github.com/kserve-broker/kserve/internal/observe/trace"
)

type traceCommand struct {
	Client
	ClientID string `placeholder:"ID" help:"Only this client id."`
	API      string `name:"api" placeholder:"NAME" help:"Only this API, such as Produce."`
	Topic    string `placeholder:"NAME" help:"Only requests that name this topic."`
	Internal bool   `help:"Also the requests between brokers."`
	Errors   bool   `help:"Only requests that failed. Normal steps, such as MEMBER_ID_REQUIRED, are no failures."`
	Verbose  bool   `help:"Add each request and response, decoded. --json always has them."`
}

func (*traceCommand) Help() string {
	return `Runs until it is interrupted, also across a restart of the server. It shows no credentials and no records.

Examples:
  kserve trace
  kserve trace --api Produce --topic orders --verbose
  kserve trace --client-id billing --json`
}

// traceRetryInterval is how often an interrupted trace asks whether its server is back.
const traceRetryInterval = 250 * time.Millisecond

func (c *traceCommand) Run() error {
	query := url.Values{
		"client_id": {c.ClientID}, "api": {c.API}, "topic": {c.Topic},
		"internal": {strconv.FormatBool(c.Internal)}, "errors": {strconv.FormatBool(c.Errors)},
	}
	path := "/trace?" + query.Encode()
	stream, err := c.open(http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "tracing; Ctrl-C ends it")
	for {
		if err := c.printEvents(stream); err != nil {
			return err
		}
		ended := time.Now()
		fmt.Fprintln(os.Stderr, "the trace is interrupted; waiting for the server")
		stream, err = c.reopen(path)
		if err != nil {
			return err
		}
		fmt.Fprintf(os.Stderr, "tracing again; any requests from %s to %s are missing\n",
			ended.Format(time.TimeOnly), time.Now().Format(time.TimeOnly))
	}
}

// reopen waits until the server traces again, and says what keeps it from that. It gives up only for want of a token.
func (c *traceCommand) reopen(path string) (io.ReadCloser, error) {
	for said := ""; ; {
		time.Sleep(traceRetryInterval)
		c.confirmed = false // Another cluster may have taken the address.
		stream, err := c.open(http.MethodGet, path, nil)
		if err == nil || errors.Is(err, errNoToken) {
			return stream, err
		}
		if err.Error() != said {
			said = err.Error()
			fmt.Fprintln(os.Stderr, "still waiting:", said)
		}
	}
}

// printEvents prints a stream's events, and returns nil when the stream ends.
func (c *traceCommand) printEvents(stream io.ReadCloser) error {
	defer stream.Close()
	for lines := json.NewDecoder(stream); ; {
		var line json.RawMessage
		err := lines.Decode(&line)
		if _, garbled := errors.AsType[*json.SyntaxError](err); garbled {
			return fmt.Errorf("the trace is not kserve's: %w: check --http", err)
		} else if err != nil {
			return nil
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
		return visible.JSON(string(line)), nil
	}
	var e trace.Event
	if err := json.Unmarshal(line, &e); err != nil {
		return "", err
	}
	text := describeEvent(e)
	if e.Lost > 0 {
		text = fmt.Sprintf("(%d requests are missing here, as the trace was read too slowly)\n%s", e.Lost, text)
	}
	if c.Verbose {
		text += "\n  > " + visible.JSON(string(e.Request))
		if len(e.Response) > 0 {
			text += "\n  < " + visible.JSON(string(e.Response))
		}
	}
	return text, nil
}

func describeEvent(e trace.Event) string {
	list := func(texts []string) string {
		var words []string
		for _, text := range texts {
			words = append(words, cli.AsOneWord(text))
		}
		return strings.Join(words, ",")
	}
	line := fmt.Sprintf("%s broker=%d client=%s %s v%d", e.Time.Local().Format("15:04:05.000"), e.Broker,
		cli.AsOneWord(e.ClientID), cli.AsOneWord(e.API), e.Version)
	if len(e.Topics) > 0 {
		line += " topics=" + list(e.Topics)
	}
	line += fmt.Sprintf(" %.1fms", e.DurationMS)
	if failures := e.Failures(); len(failures) > 0 {
		line += " errors=" + list(failures)
	}
	if len(e.NormalSteps) > 0 {
		line += " steps=" + list(e.NormalSteps)
	}
	if e.Fault != 0 {
		line += fmt.Sprintf(" fault=%d", e.Fault)
	}
	if e.Closed {
		line += " closed"
	}
	return line
}
