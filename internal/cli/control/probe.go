package control

import (
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/protocol"
)

const (
	// probeTimeout bounds each attempt to hear from a broker, which a fault may have silenced.
	probeTimeout = 3 * time.Second
	// maxProbeAnswerBytes is many times the longest ApiVersions response.
	maxProbeAnswerBytes = 64 << 10
)

// askForRun asks the broker at an address for the id of its run, in plain text and then over TLS. It
// needs no login and sends nothing secret, and so has no use for a check of the certificate.
func askForRun(addr string) probeResult {
	for _, overTLS := range []bool{false, true} {
		conn, err := net.DialTimeout("tcp", addr, probeTimeout)
		if err != nil {
			return probeResult{addr: addr, unreachable: true, failure: err}
		}
		if overTLS {
			host, _, _ := net.SplitHostPort(addr) // The address is valid, because it has been dialled.
			conn = tls.Client(conn, &tls.Config{ServerName: host, InsecureSkipVerify: true})
		}
		run, err := exchangeRun(conn)
		conn.Close()
		if run != "" {
			return probeResult{addr: addr, run: run}
		}
		if err == nil {
			return probeResult{addr: addr, failure: errors.New("it does not answer as this release of kserve does")}
		}
	}
	return probeResult{addr: addr, failure: errors.New("it does not answer")}
}

func exchangeRun(conn net.Conn) (string, error) {
	if err := conn.SetDeadline(time.Now().Add(probeTimeout)); err != nil {
		return "", err
	}
	req := protocol.AskForRun()
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID(protocol.CommandClientID)).AppendRequest(nil, req, 0)
	if _, err := conn.Write(frame); err != nil {
		return "", err
	}
	var header struct{ Size, CorrelationID uint32 }
	if err := binary.Read(conn, binary.BigEndian, &header); err != nil {
		return "", err
	}
	size := header.Size - uint32(binary.Size(header.CorrelationID))
	if size > maxProbeAnswerBytes {
		return "", fmt.Errorf("an answer of %d bytes", size)
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(conn, body); err != nil {
		return "", err
	}
	resp := &kmsg.ApiVersionsResponse{Version: req.Version}
	if err := resp.ReadFrom(body); err != nil {
		return "", err
	}
	return protocol.RunOf(resp), nil
}
