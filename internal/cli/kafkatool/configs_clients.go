package kafkatool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/internal/cli"
)

func (e entity) quotaType() string { return strings.Replace(e.kind, "client", "client-id", 1) }

func scramMechanism(name string) (kadm.ScramMechanism, bool) {
	mechanism, ok := map[string]kadm.ScramMechanism{"SCRAM-SHA-256": kadm.ScramSha256, "SCRAM-SHA-512": kadm.ScramSha512}[name]
	return mechanism, ok
}

// parseCredential reads [iterations=N,]password=TEXT.
func parseCredential(text string) (credential kadm.UpsertSCRAM, err error) {
	iterations := "4096"
	if rest, ok := strings.CutPrefix(text, "iterations="); ok {
		iterations, text, _ = strings.Cut(rest, ",")
	}
	password, ok := strings.CutPrefix(text, "password=")
	n, err := strconv.ParseInt(iterations, 10, 32)
	if !ok || password == "" || err != nil {
		return credential, errors.New("write a credential as SCRAM-SHA-256=[password=TEXT] or " +
			"SCRAM-SHA-256=[iterations=8192,password=TEXT]")
	}
	return kadm.UpsertSCRAM{Iterations: int32(n), Password: password}, nil
}

// alterClient changes either quotas or a user's credentials.
func (c *configsCall) alterClient(ctx context.Context, s *cli.Session) error {
	var (
		user      = cli.OrZero(c.entities[0].name)
		quotas    kadm.AlterClientQuotaEntry
		upserts   []kadm.UpsertSCRAM
		deletions []kadm.DeleteSCRAM
	)
	for name, text := range c.add {
		if mechanism, ok := scramMechanism(name); ok {
			credential, err := parseCredential(text)
			if err != nil {
				return err
			}
			credential.User, credential.Mechanism = user, mechanism
			upserts = append(upserts, credential)
		} else if value, err := config.ParseDecimal(text); err == nil {
			quotas.Ops = append(quotas.Ops, kadm.AlterClientQuotaOp{Key: name, Value: value})
		} else {
			return errors.New("--add-config must set quotas to numbers, or SCRAM-SHA-256 or SCRAM-SHA-512 to [password=TEXT]")
		}
	}
	for _, name := range c.remove {
		if mechanism, ok := scramMechanism(name); ok {
			deletions = append(deletions, kadm.DeleteSCRAM{User: user, Mechanism: mechanism})
		} else {
			quotas.Ops = append(quotas.Ops, kadm.AlterClientQuotaOp{Key: name, Remove: true})
		}
	}
	if len(upserts)+len(deletions) > 0 {
		if len(quotas.Ops) > 0 || len(c.entities) > 1 || c.entities[0].kind != "user" || user == "" {
			return errors.New("credentials belong to one named user, and are changed apart from quotas")
		}
		return alterCredentials(ctx, s, user, deletions, upserts)
	}
	for _, e := range c.entities {
		quotas.Entity = append(quotas.Entity, kadm.ClientQuotaEntityComponent{Type: e.quotaType(), Name: e.name})
	}
	results, err := s.Kadm.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{quotas})
	for _, result := range results {
		err = cmp.Or(err, cli.Refused("change the quotas of", entityText(result.Entity), result.Err, result.ErrMessage))
	}
	return err
}

// alterCredentials sends one change at a time, since a request may name a user only once.
func alterCredentials(
	ctx context.Context, s *cli.Session, user string, deletions []kadm.DeleteSCRAM, upserts []kadm.UpsertSCRAM,
) (failure error) {
	send := func(deletions []kadm.DeleteSCRAM, upserts []kadm.UpsertSCRAM) {
		if failure == nil {
			results, err := s.Kadm.AlterUserSCRAMs(ctx, deletions, upserts)
			failure = cli.Refused("change the credentials of", user, cmp.Or(err, results[user].Err), results[user].ErrMessage)
		}
	}
	for one := range slices.Chunk(deletions, 1) {
		send(one, nil)
	}
	for one := range slices.Chunk(upserts, 1) {
		send(nil, one)
	}
	return failure
}

func entityText(components kadm.ClientQuotaEntity) string {
	var parts []string
	for _, kind := range [][2]string{{"user", "user-principal"}, {"client-id", "client-id"}, {"ip", "ip"}} {
		for _, c := range components {
			if c.Type == kind[0] && c.Name == nil {
				parts = append(parts, "the default "+kind[1])
			} else if c.Type == kind[0] {
				parts = append(parts, kind[1]+" '"+visible.Line(*c.Name)+"'")
			}
		}
	}
	return strings.Join(parts, ", ")
}

func (c *configsCall) describeClients(ctx context.Context, s *cli.Session) error {
	var filter []kadm.DescribeClientQuotaComponent
	for _, e := range c.entities {
		match := kmsg.QuotasMatchTypeAny
		if e.name != nil {
			match = kmsg.QuotasMatchTypeExact
		} else if e.isDefault {
			match = kmsg.QuotasMatchTypeDefault
		}
		filter = append(filter, kadm.DescribeClientQuotaComponent{Type: e.quotaType(), MatchName: e.name, MatchType: match})
	}
	quotas, err := s.Kadm.DescribeClientQuotas(ctx, true, filter)
	if err != nil {
		return err
	}
	for _, quota := range quotas {
		var values []string
		for _, v := range quota.Values {
			text := strconv.FormatFloat(v.Value, 'f', -1, 64)
			if !strings.Contains(text, ".") {
				text += ".0"
			}
			values = append(values, v.Key+"="+text)
		}
		fmt.Fprintf(s.Out, "Quota configs for %s are %s\n", entityText(quota.Entity), strings.Join(values, ", "))
	}
	if e := c.entities[0]; len(c.entities) == 1 && e.kind == "user" && !e.isDefault {
		return describeCredentials(ctx, s, e.name)
	}
	return nil
}

func describeCredentials(ctx context.Context, s *cli.Session, name *string) error {
	var names []string
	if name != nil {
		names = []string{*name}
	}
	users, err := s.Kadm.DescribeUserSCRAMs(ctx, names...)
	for _, user := range users.Sorted() {
		var credentials []string
		for _, info := range user.CredInfos {
			credentials = append(credentials, fmt.Sprintf("%s=iterations=%d", info.Mechanism, info.Iterations))
		}
		if user.Err == nil {
			fmt.Fprintf(s.Out, "SCRAM credential configs for user-principal '%s' are %s\n", visible.Line(user.User),
				strings.Join(credentials, ", "))
		} else if !errors.Is(user.Err, kerr.ResourceNotFound) {
			err = cmp.Or(err, cli.Refused("describe user", user.User, user.Err, user.ErrMessage))
		}
	}
	return err
}
