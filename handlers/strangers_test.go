package handlers_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/cluster/metadata"
	"github.com/kserve-broker/kserve/internal/sim"
)

// TestStrangersLearnAndChangeNothing sends every attempt at every version three times: without a
// login, as a user without rights, and at last as the super user, to show that it asks for something.
func TestStrangersLearnAndChangeNothing(t *testing.T) {
	sim.Run(t, guarded(oneBroker, tokenKey, noStreamsDelay), func(t *testing.T, c *sim.Cluster) {
		v := newVault(t, c)
		attempts := v.attempts()
		for _, api := range sim.Ask[*kmsg.ApiVersionsResponse](v.m, kmsg.NewPtrApiVersionsRequest()).ApiKeys {
			if !slices.ContainsFunc(attempts, func(p attempt) bool { return p.req.Key() == api.ApiKey }) {
				t.Errorf("%s is advertised but has no attempt: add one to strangers_attempts_test.go", kmsg.NameForKey(api.ApiKey))
			}
		}

		before := v.state()
		for _, p := range attempts {
			p.each(v.m, func(what string) {
				v.tryAnonymously(what, p.req)
				resp := askAs(t, v.m, "nobody", p.req)
				if got, want := errorsIn(resp), errorList(p.stranger); !slices.Equal(got, want) {
					t.Errorf("%s: a user without rights got %v, want %v", what, got, want)
				}
				if told := v.secretsIn(resp, p.req); told != nil {
					t.Errorf("%s: a user without rights was told %v", what, told)
				}
			})
			if after := v.state(); !reflect.DeepEqual(after, before) {
				t.Fatalf("%s changed the cluster:\n from %+v\n   to %+v", kmsg.NameForKey(p.req.Key()), before, after)
			}
		}

		for _, p := range attempts {
			first := true
			p.each(v.m, func(what string) {
				resp := sim.Ask[kmsg.Response](v.m, p.req)
				got := errorsIn(resp)
				// Once a request has had its effect, the same at a later version may find nothing left to do.
				if want := errorList(p.admin); !slices.Equal(got, want) && (first || slices.ContainsFunc(slices.Concat(got, want), isRefusal)) {
					t.Errorf("%s: the super user got %v", what, got)
				}
				if p.lists && v.secretsIn(resp, p.req) == nil {
					t.Errorf("%s: the super user was told no secret", what)
				}
				first = false
			})
			txnSettle()
		}
	})
}

// attempt is a request that would reveal or change something.
type attempt struct {
	req kmsg.Request
	// from and until, unless 0, are the first version that the attempt is for and the first that it is not.
	from, until int16
	// stranger is the error for a user without rights, and admin the super user's.
	stranger, admin *kerr.Error
	// lists says that the super user's answer holds a secret.
	lists bool
}

// each sets the request to each version that the broker serves.
func (p attempt) each(m *sim.Machine, f func(what string)) {
	eachVersion(m, kmsg.Key(p.req.Key()), func(version int16) {
		if version >= p.from && (p.until == 0 || version < p.until) {
			p.req.SetVersion(version)
			f(at(version, kmsg.NameForKey(p.req.Key())))
		}
	})
}

// Every name and value in a vault begins with the word secret, which is what answers are searched for.
const (
	secretWord   = "secret"
	secretOffset = 0x5ec2e7_5ec2e7
)

// vault is a broker with something of everything worth hiding.
type vault struct {
	t      *testing.T
	c      *sim.Cluster
	m      *sim.Machine
	topic  topic
	txn    *txnClient
	member string // of secret-classic, in generation 1
	token  []byte // the HMAC of a delegation token
}

func newVault(t *testing.T, c *sim.Cluster) *vault {
	v := &vault{t: t, c: c, m: c.Node(1)}
	v.topic = newTopic(t, v.m, "secret-topic", 1, "retention.ms=-1")
	fill(t, v.m, v.topic, 0, "secret-record")
	v.txn = newTxnClient(c, olderFlow, "secret-txn")
	v.txn.write("secret-uncommitted", v.topic.name)
	allow(t, v.m, "secret-user", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, "secret-acl")
	locate(v.m, 6, 0, "secret-classic")
	txnSettle()
	v.member = sim.Ask[*kmsg.JoinGroupResponse](v.m, v.join("secret-classic")).MemberID
	v.token = sim.Ask[*kmsg.CreateDelegationTokenResponse](v.m, v.createToken()).HMAC
	for _, req := range []kmsg.Request{
		v.sync(), v.commit(secretOffset), v.consumerJoin("secret-member"), streamsJoin("secret-streams", "secret-member", v.topic.name),
		v.setQuota(1e9), v.setCredential("secret-user"), v.setConfig("1000000"),
	} {
		req.SetVersion(min(req.MaxVersion(), 2))
		if errs := errorsIn(sim.Ask[kmsg.Response](v.m, req)); errs != nil {
			t.Fatalf("filling the vault: %s: %v", kmsg.NameForKey(req.Key()), errs)
		}
	}
	return v
}

// vaultState is what a request could change. Offsets, settings, ACLs, quotas and users change only
// with a log or the metadata; a rebalance may begin in memory alone.
type vaultState struct {
	metadataIndex uint64
	batches       map[string]int
	logStart      int64
	groups        []kmsg.DescribeGroupsResponseGroup
	transaction   kmsg.DescribeTransactionsResponseTransactionState
}

func (v *vault) state() vaultState {
	txnSettle()
	s := vaultState{
		metadataIndex: v.c.Metadata().Index, batches: map[string]int{}, transaction: v.txn.status(),
		logStart: fetchOne(v.m, v.fetch(12, -1)).LogStartOffset,
		groups:   sim.Ask[*kmsg.DescribeGroupsResponse](v.m, &kmsg.DescribeGroupsRequest{Groups: []string{"secret-classic", "joined"}}).Groups,
	}
	for _, name := range []string{v.topic.name, metadata.OffsetsTopic, metadata.TransactionsTopic} {
		batches, err := v.m.Batches(name, 0)
		if err != nil || len(batches) == 0 {
			v.t.Fatalf("%s has no batches: %v", name, err)
		}
		s.batches[name] = len(batches)
	}
	return s
}

// tryAnonymously checks that a connection without a login is closed, unless the request leads to one.
func (v *vault) tryAnonymously(what string, req kmsg.Request) {
	client := v.m.Connect()
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	resp, err := client.Do(ctx, req)
	switch key := kmsg.Key(req.Key()); {
	case ctx.Err() != nil:
		v.t.Errorf("%s: without a login, the connection was left open and silent", what)
	case err != nil:
	case key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate:
		v.t.Errorf("%s: answered without a login: %+v", what, resp)
	case v.secretsIn(resp, req) != nil:
		v.t.Errorf("%s: told %v without a login", what, v.secretsIn(resp, req))
	}
}

// secretsIn names the secrets that an answer holds beyond those that the request has named.
func (v *vault) secretsIn(resp kmsg.Response, req kmsg.Request) (told []string) {
	asked, answer := req.AppendTo(nil), resp.AppendTo(nil)
	for _, name := range []string{"topic", "classic", "consumers", "streams", "workers", "offsets", "txn", "user"} {
		if secret := []byte(secretWord + "-" + name); bytes.Contains(asked, secret) {
			answer = bytes.ReplaceAll(answer, secret, nil)
		}
	}
	for what, secret := range map[string][]byte{
		"the topic's id": v.topic.id[:], "the offset": binary.BigEndian.AppendUint64(nil, secretOffset),
		"a setting": []byte("retention.ms"), "a directory": []byte(sim.DataDir),
	} {
		if bytes.Contains(answer, secret) && !bytes.Contains(asked, secret) {
			told = append(told, what)
		}
	}
	if i := bytes.Index(answer, []byte(secretWord)); i >= 0 {
		told = append(told, fmt.Sprintf("%.20q", answer[i:]))
	}
	return told
}

// errorsIn returns the names of the different errors that stand anywhere in a response.
func errorsIn(resp kmsg.Response) []string {
	found := map[string]bool{}
	var walk func(reflect.Value)
	walk = func(v reflect.Value) {
		v = reflect.Indirect(v)
		switch v.Kind() {
		case reflect.Struct:
			if code := v.FieldByName("ErrorCode"); code.IsValid() && code.Int() != 0 {
				found[codeText(int16(code.Int()))] = true
			}
			for i := range v.NumField() {
				walk(v.Field(i))
			}
		case reflect.Slice:
			for i := range v.Len() {
				walk(v.Index(i))
			}
		}
	}
	walk(reflect.ValueOf(resp))
	return slices.Sorted(maps.Keys(found))
}

func errorList(err *kerr.Error) []string {
	if err == nil {
		return nil
	}
	return []string{err.Message}
}

func isRefusal(name string) bool {
	return slices.ContainsFunc([]*kerr.Error{noTopic, noGroup, noTxn, noCluster}, func(err *kerr.Error) bool { return err.Message == name })
}
