package control

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/kserve-broker/kserve/internal/observe/inspect"
)

// Export returns the state that a backup cannot read through Kafka's protocol.
func (c *Client) Export(_ context.Context, since inspect.Point) (inspect.Export, error) {
	path := "/export"
	if since.Term != "" {
		path += "?" + url.Values{"term": {since.Term}, "index": {fmt.Sprint(since.Index)}}.Encode()
	}
	return callHTTP[inspect.Export](c, http.MethodGet, path, nil)
}

// HoldCommits keeps transactions from committing for some time.
func (c *Client) HoldCommits(_ context.Context, d time.Duration) error {
	answer, err := c.open(http.MethodPut, "/export/hold", inspect.CommitHold{Ms: d.Milliseconds()})
	if err != nil {
		return err
	}
	return answer.Close()
}
