package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// answerTimeout is how long a name node or a data node may stay silent before another one is tried.
// It is below objstore.StallTimeout, so that the other one has time to answer within the same call.
const answerTimeout = 10 * time.Second

var (
	errSilent      = fmt.Errorf("no answer for %v", answerTimeout)
	errHungUp      = errors.New("the server closed the connection")
	errNotHadoop   = errors.New("the answer is not in Hadoop's RPC protocol")
	errOneDialOnly = errors.New("the connection was lost")
)

// A session is a client of the library with one connection to one name node. It serves one call at a time.
type session struct {
	*hdfs.Client
	index    int // of the name node in the settings
	nameNode *conn

	// call is the context of the call that is being served. When it ends, the connections to data nodes close.
	call    context.Context
	endCall func()
}

// connect returns a session that has not begun a call.
func connect(ctx context.Context, s *settings, index int) (*session, error) {
	nameNode, err := dial(ctx, s.nameNodes[index])
	if err != nil {
		return nil, err
	}
	nameNode.expectRPC = true
	c := &session{index: index, nameNode: nameNode}
	c.Client, err = hdfs.NewClient(hdfs.ClientOptions{
		Addresses: s.nameNodes[index : index+1], User: s.user, UseDatanodeHostname: s.useDataNodeHostname,
		NamenodeDialFunc: c.reuseNameNode, DatanodeDialFunc: c.dialDataNode,
	})
	return c, err
}

// reuseNameNode keeps the library from reconnecting, which it would do without a context.
func (c *session) reuseNameNode(context.Context, string, string) (net.Conn, error) {
	if c.lost() {
		return nil, errOneDialOnly
	}
	return c.nameNode, nil
}

func (c *session) dialDataNode(_ context.Context, _, address string) (net.Conn, error) {
	dataNode, err := dial(c.call, address)
	if err != nil {
		return nil, fmt.Errorf("%w: kserve must reach the data nodes too; "+
			"if their IP addresses are private, set dfs.client.use.datanode.hostname", err)
	}
	context.AfterFunc(c.call, func() { _ = dataNode.Close() })
	return dataNode, nil
}

// begin gives the session to a call. If ctx ends before endCall, all connections close, so the library returns.
func (c *session) begin(ctx context.Context) {
	call, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(ctx, func() { _ = c.nameNode.Close() })
	c.call = call
	c.endCall = func() {
		if !stop() {
			_ = c.nameNode.Close() // The function above may not have run yet, and the session must not be used again.
		}
		cancel()
	}
}

// lost reports whether the connection to the name node is closed. The library closes it after a network
// error, and when the name node says that it is a standby.
func (c *session) lost() bool { return c.nameNode.closed.Load() }

// close closes the connection first, as the library would otherwise wait for its renewal of leases to be answered.
func (c *session) close() {
	_ = c.nameNode.Close()
	_ = c.Close()
}

// A conn is a connection on which no read or write waits for longer than answerTimeout.
type conn struct {
	net.Conn
	closed atomic.Bool
	// expectRPC is set until a name node has sent its first byte. Only the reader uses it.
	expectRPC bool
}

func dial(ctx context.Context, address string) (*conn, error) {
	c, err := (&net.Dialer{Timeout: answerTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: c}, nil
}

func (c *conn) Read(p []byte) (int, error) {
	_ = c.SetReadDeadline(time.Now().Add(answerTimeout)) // If this fails, so does the read.
	n, err := c.Conn.Read(p)
	if n > 0 && c.expectRPC {
		c.expectRPC = false
		// An answer begins with its length, and the first is short. The library would read "HTTP" as 1.2 GB, and allocate that.
		if p[0] != 0 {
			return 0, errNotHadoop
		}
	}
	return n, plainly(err)
}

func (c *conn) Write(p []byte) (int, error) {
	_ = c.SetWriteDeadline(time.Now().Add(answerTimeout)) // If this fails, so does the write.
	n, err := c.Conn.Write(p)
	return n, plainly(err)
}

func (c *conn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

// plainly rewords a network error. It hides io.EOF, which the library would take for the end of a block.
func plainly(err error) error {
	switch {
	case errors.Is(err, io.EOF):
		return errHungUp
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSilent
	}
	return err
}
