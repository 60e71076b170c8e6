package scenario

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/compat_test/internal/raw"
)

// patience bounds each wait. No scenario has a broker wait for nearly as long.
const patience = 20 * time.Second

var errNotServed = errors.New("the broker does not advertise it")

// request builds what "API[@VERSION] FIELD=VALUE..." says. The version is otherwise the one being
// swept, or the highest that both Kafka and the target have.
func (s *Session) request(text string) (kmsg.Request, error) {
	head, fields, _ := strings.Cut(text, " ")
	name, pinned, isPinned := strings.Cut(head, "@")
	key, err := keyNamed(name)
	if err != nil {
		return nil, err
	}
	api, served := s.target.APIs[key]
	version := min(kafkaRanges[key][1], api.MaxVersion)
	if isPinned {
		v, err := strconv.ParseInt(pinned, 10, 16)
		if err != nil {
			return nil, err
		}
		version = int16(v)
	} else if s.scenario.Versions != nil && key == s.scenario.Sweep {
		version = s.version
	}
	// A version that Kafka lacks as well is sent all the same: its refusal is the point.
	if span := kafkaRanges[key]; !served || version >= span[0] && version <= span[1] && (version < api.MinVersion || version > api.MaxVersion) {
		return nil, fmt.Errorf("%s %d: %w", key.Name(), version, errNotServed)
	}
	terms, err := parseTerms(fields)
	if err != nil {
		return nil, err
	}
	req := key.Request()
	since, hasIDs := byTopicID[key]
	err = filler{s.names, hasIDs && version >= since}.fields(reflect.ValueOf(req).Elem(), terms)
	req.SetVersion(version)
	return req, err
}

// conn returns a connection by its name, which may start with a broker's id or with sasl.
func (s *Session) conn(name string) (*raw.Conn, error) {
	if c := s.conns[name]; c != nil {
		return c, nil
	}
	var id int32
	addr := s.target.Addr
	if _, err := fmt.Sscanf(name, "%d", &id); err == nil && id != s.self {
		addr = s.target.brokers[id]
	} else if strings.HasPrefix(name, "sasl") {
		addr = s.target.SASLAddr
	}
	socket, err := (&net.Dialer{Timeout: patience}).DialContext(s.ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	s.conns[name] = &raw.Conn{Conn: socket}
	return s.conns[name], nil
}

func (s *Session) send(conn string, req kmsg.Request) error {
	c, err := s.conn(conn)
	if err != nil {
		return err
	}
	_ = c.Send(s.ctx, req) // a connection that the broker has closed shows in the answer
	return nil
}

func (s *Session) receive(conn string, req kmsg.Request) (kmsg.Response, error) {
	c := s.conns[conn]
	if c == nil {
		return nil, net.ErrClosed
	}
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	resp, err := c.Receive(ctx, req)
	if err != nil {
		c.Close()
		delete(s.conns, conn)
	}
	return resp, err
}

func (s *Session) exchange(conn string, req kmsg.Request) (kmsg.Response, error) {
	if err := s.send(conn, req); err != nil {
		return nil, err
	}
	return s.receive(conn, req)
}

// must makes a request of the suite's own, whose answer is to have no error code.
func (s *Session) must(text string) (kmsg.Response, error) { return s.mustOn("own", text) }

func (s *Session) mustOn(conn, text string) (kmsg.Response, error) {
	swept := s.scenario
	s.scenario = &Scenario{}
	req, err := s.request(text)
	s.scenario = swept
	if err != nil {
		return nil, err
	}
	resp, err := s.exchange(conn, req)
	if err == nil {
		err = firstError(reflect.ValueOf(resp).Elem())
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", kmsg.NameForKey(req.Key()), err)
	}
	return resp, nil
}

// firstError finds an error code at any depth of a response.
func firstError(v reflect.Value) (err error) {
	switch v.Kind() {
	case reflect.Struct:
		if code := v.FieldByName("ErrorCode"); code.IsValid() {
			err = kerr.ErrorForCode(int16(code.Int()))
		}
		for i := range v.NumField() {
			err = cmp.Or(err, firstError(v.Field(i)))
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && v.Type().Elem().Kind() == reflect.Struct; i++ {
			err = cmp.Or(err, firstError(v.Index(i)))
		}
	}
	return err
}

// poll calls check until it returns nil, and returns its last error if patience runs out.
func (s *Session) poll(check func() error) error {
	deadline := time.Now().Add(patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		if err := check(); err == nil || errors.Is(err, errNotServed) || time.Now().After(deadline) || s.ctx.Err() != nil {
			return err
		}
		time.Sleep(pause)
	}
}

func (s *Session) hangUp() {
	for name, c := range s.conns {
		c.Close()
		delete(s.conns, name)
	}
}
