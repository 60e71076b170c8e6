package kafkatool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/visible"
	"github.com/kserve-broker/kserve/internal/admin"
	"github.com/kserve-broker/kserve/internal/cli"
)

// An entity is what kafka-configs acts on: a named one, the default, or with neither all of its kind.
type entity struct {
	kind      string // in the singular
	name      *string
	isDefault bool
}

// configsCall holds the flags of kafka-configs.
type configsCall struct {
	entities []entity
	add      map[string]string
	remove   []string
	all      bool
}

func configsTool(l *call) error {
	l.declareConnectionFlags()
	var (
		c       configsCall
		names   []entity // without their kinds, with which they pair in order
		kinds   = l.repeated("topics, brokers, broker-loggers, groups, client-metrics, users, clients or ips.", "entity-type")
		added   = l.repeated("Configs to set, as a=1,b=[x,y].", "add-config")
		removed = l.repeated("Configs to remove, as a,b.", "delete-config")
		file    = l.String("add-config-file", "", "A properties file of configs to set.")
	)
	l.BoolVar(&c.all, "all", false, "Describe the defaults too.")
	declare := func(list *[]entity, kind, named, unnamed string) {
		l.Func(named, "The entity.", func(name string) error {
			*list = append(*list, entity{kind, &name, false})
			return nil
		})
		if unnamed != "" {
			l.BoolFunc(unnamed, "The default entity.", func(string) error {
				*list = append(*list, entity{kind, nil, true})
				return nil
			})
		}
	}
	declare(&names, "", "entity-name", "entity-default")
	declare(&c.entities, "topic", "topic", "")
	declare(&c.entities, "group", "group", "")
	declare(&c.entities, "broker-logger", "broker-logger", "")
	declare(&c.entities, "client-metric", "client-metrics", "")
	for _, kind := range []string{"broker", "user", "client", "ip"} {
		declare(&c.entities, kind, kind, kind+"-defaults")
	}
	action, err := l.action(map[string]string{"describe": "all", "alter": "add-config add-config-file delete-config"})
	if err != nil {
		return err
	}
	if len(names) > len(*kinds) {
		return errors.New("each --entity-name or --entity-default needs an --entity-type")
	}
	names = append(names, make([]entity, len(*kinds)-len(names))...)
	for i, kind := range *kinds {
		names[i].kind, err = choose("--entity-type", kind, map[string]string{
			"topics": "topic", "brokers": "broker", "groups": "group", "users": "user", "clients": "client", "ips": "ip",
			"broker-loggers": "broker-logger", "client-metrics": "client-metric",
		})
		if err != nil {
			return err
		}
	}
	c.entities, c.remove = append(c.entities, names...), cli.SplitList(strings.Join(*removed, ","))
	if err := c.readAdditions(*file, *added); err != nil {
		return err
	}
	work, err := c.job(action == "alter")
	if err != nil {
		return err
	}
	return l.run(work)
}

// readAdditions reads the configs to set. It splits the lists at those commas that are outside square brackets.
func (c *configsCall) readAdditions(file string, lists []string) error {
	var pairs []string
	for _, list := range lists {
		nested := false
		pairs = append(pairs, strings.FieldsFunc(list, func(r rune) bool {
			nested = r == '[' || nested && r != ']'
			return r == ',' && !nested
		})...)
	}
	p, err := loadProperties(file, "each part of --add-config, with square brackets around a list,", pairs)
	c.add = make(map[string]string)
	for name, v := range p.values {
		c.add[name] = strings.TrimSpace(v.Text)
		if inner, ok := strings.CutPrefix(c.add[name], "["); ok && !strings.HasPrefix(v.Origin, file+":") {
			c.add[name] = strings.TrimSuffix(inner, "]")
		}
	}
	return err
}

func (c *configsCall) job(alter bool) (cli.Job, error) {
	slices.SortFunc(c.entities, func(a, b entity) int { return cmp.Compare(b.kind, a.kind) })
	var kinds []string
	for _, e := range c.entities {
		kinds = append(kinds, e.kind)
		if alter && e.name == nil && !e.isDefault {
			return nil, errors.New("--alter needs --entity-name or --entity-default")
		}
	}
	if alter && len(c.add)+len(c.remove) == 0 {
		return nil, errors.New("--alter needs --add-config, --add-config-file or --delete-config")
	}
	var describe, change cli.Job
	switch strings.Join(kinds, " ") {
	case "topic", "group", "broker", "broker-logger", "client-metric":
		if c.entities[0].isDefault && kinds[0] != "broker" {
			return nil, fmt.Errorf("there is no default %s: give --entity-name", kinds[0])
		}
		describe, change = c.describeResources, c.alterResource
	case "user", "client", "user client", "ip":
		describe, change = c.describeClients, c.alterClient
	default:
		return nil, errors.New("give one --entity-type, or users together with clients")
	}
	if !alter {
		return describe, nil
	}
	return func(ctx context.Context, s *cli.Session) error {
		e, err := c.entities[0], change(ctx, s)
		if err == nil && e.isDefault {
			_, err = fmt.Fprintf(s.Out, "Completed updating default config for %ss in the cluster.\n", e.kind)
		} else if err == nil {
			_, err = fmt.Fprintf(s.Out, "Completed updating config for %s %s.\n", e.kind, visible.Line(*e.name))
		}
		return err
	}, nil
}

func (e entity) resourceType() kmsg.ConfigResourceType {
	return map[string]kmsg.ConfigResourceType{
		"topic": kmsg.ConfigResourceTypeTopic, "broker": kmsg.ConfigResourceTypeBroker, "group": kmsg.ConfigResourceTypeGroupConfig,
		"broker-logger": kmsg.ConfigResourceTypeBrokerLogger, "client-metric": kmsg.ConfigResourceTypeClientMetrics,
	}[e.kind]
}

func (c *configsCall) alterResource(ctx context.Context, s *cli.Session) error {
	e := c.entities[0]
	req := admin.ConfigChange{Set: c.add, Delete: c.remove}.Request(e.resourceType(), cli.OrZero(e.name))
	return cli.Refused("change the configs of "+e.kind, cli.OrZero(e.name), s.Change(ctx, req), "")
}

// resourceNames lists what the entity stands for. The brokers' default has the empty name.
func (e entity) resourceNames(ctx context.Context, s *cli.Session) (names []string, err error) {
	switch {
	case e.name != nil || e.isDefault:
		return []string{cli.OrZero(e.name)}, nil
	case e.kind == "group":
		return groupNames(ctx, s)
	case e.kind == "broker-logger" || e.kind == "client-metric":
		return listResources(ctx, s, e.resourceType())
	}
	l, err := s.Layout(ctx)
	if e.kind == "topic" {
		return cli.TopicNames(l.Topics), err
	}
	for _, b := range l.Brokers {
		names = append(names, cli.Number(b.ID))
	}
	return append(names, ""), err
}

func listResources(ctx context.Context, s *cli.Session, kind kmsg.ConfigResourceType) (names []string, _ error) {
	req := &kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(kind)}}
	resp, err := req.RequestWith(ctx, s.Client)
	if err != nil {
		return nil, err
	}
	for _, r := range resp.ConfigResources {
		names = append(names, r.Name)
	}
	return names, cli.RefusedWith("list the resources of type", kind.String(), resp.ErrorCode, nil)
}

func (c *configsCall) describeResources(ctx context.Context, s *cli.Session) error {
	e := c.entities[0]
	names, err := e.resourceNames(ctx, s)
	if err != nil {
		return err
	}
	for _, name := range names {
		req := kmsg.NewPtrDescribeConfigsRequest()
		req.IncludeSynonyms = true
		req.Resources = []kmsg.DescribeConfigsRequestResource{{ResourceType: e.resourceType(), ResourceName: name}}
		resp, err := req.RequestWith(ctx, s.Client)
		if err != nil {
			return err
		}
		for _, result := range resp.Resources {
			if err := cli.RefusedWith("describe "+e.kind, name, result.ErrorCode, result.ErrorMessage); err != nil {
				return err
			}
			fmt.Fprint(s.Out, c.configsText(e.kind, result))
		}
	}
	return nil
}

func (c *configsCall) configsText(kind string, r kmsg.DescribeConfigsResponseResource) string {
	own, text := "DYNAMIC_"+r.ResourceType.String(), fmt.Sprintf("configs for %s %s are:\n", kind, visible.Line(r.ResourceName))
	own = strings.TrimSuffix(own, "_CONFIG") + "_CONFIG"
	switch {
	case r.ResourceName == "":
		own, text = "DYNAMIC_DEFAULT_BROKER_CONFIG", "Default configs for brokers in the cluster are:\n"
	case c.all:
		text = "All " + text
	default:
		text = "Dynamic " + text
	}
	value := func(text *string) string { return visible.Line(*cmp.Or(text, new("null"))) }
	slices.SortFunc(r.Configs, func(a, b kmsg.DescribeConfigsResponseResourceConfig) int { return cmp.Compare(a.Name, b.Name) })
	for _, config := range r.Configs {
		if c.all || sourceName(config.Source) == own {
			var synonyms []string
			for _, synonym := range config.ConfigSynonyms {
				synonyms = append(synonyms, sourceName(synonym.Source)+":"+synonym.Name+"="+value(synonym.Value))
			}
			text += fmt.Sprintf("  %s=%s sensitive=%t synonyms={%s}\n", config.Name, value(config.Value), config.IsSensitive,
				strings.Join(synonyms, ", "))
		}
	}
	return text
}

func sourceName(source kmsg.ConfigSource) string {
	if source == kmsg.ConfigSourceGroupConfig || source == kmsg.ConfigSourceClientMetricsConfig {
		return "DYNAMIC_" + source.String()
	}
	return source.String()
}
