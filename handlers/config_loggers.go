package handlers

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kserve-broker/kserve/base/loggers"
	"github.com/kserve-broker/kserve/config"
	"github.com/kserve-broker/kserve/protocol/errcode"
	"github.com/kserve-broker/kserve/security/acl"
)

// checkOwnLoggers refuses a BROKER_LOGGER resource that is not this broker's. The levels are in no metadata, so only the
// broker itself knows them, and it forgets them when it stops.
func (b *Broker) checkOwnLoggers(name string) error {
	if id, err := strconv.Atoi(name); err != nil || id != int(b.Config.ID) {
		return errcode.New(kerr.InvalidRequest, "This is broker %d: ask broker %.20q about its own loggers.", b.Config.ID, name)
	}
	return nil
}

func (b *Broker) describeLoggers(name string) (entries []config.Entry, _ error) {
	if err := b.checkOwnLoggers(name); err != nil {
		return nil, err
	}
	for _, logger := range b.Loggers.Names() {
		level := loggers.LevelName(b.Loggers.Level(logger))
		entries = append(entries, config.Entry{Name: logger, Value: &level, Source: kmsg.ConfigSourceDynamicBrokerLoggerConfig})
	}
	return entries, nil
}

// alterLoggers makes all of the alterations or none.
func (b *Broker) alterLoggers(rights acl.Rights, r alteredResource, validateOnly bool) error {
	if err := config.CheckAlterations(r.Configs); err != nil {
		return errcode.New(kerr.InvalidRequest, "%v", err)
	}
	if err := cmp.Or(authorizeCluster(rights, kmsg.ACLOperationAlterConfigs), b.checkOwnLoggers(r.ResourceName)); err != nil {
		return err
	}
	for _, a := range r.Configs {
		if err := checkLoggerAlteration(b.Loggers.Names(), a); err != nil {
			return err
		}
	}
	if validateOnly {
		return nil
	}
	for _, a := range r.Configs {
		if a.Op == kmsg.IncrementalAlterConfigOpDelete {
			b.Loggers.Unset(a.Name)
		} else {
			level, _ := loggers.ParseLevel(*a.Value)
			b.Loggers.SetLevel(a.Name, level)
		}
		now := loggers.LevelName(b.Loggers.Level(a.Name))
		b.Loggers.Logger().Warn("a client has changed a logger's level", "logger", a.Name, "now", now)
	}
	return nil
}

func checkLoggerAlteration(names []string, a config.Alteration) error {
	deletes := a.Op == kmsg.IncrementalAlterConfigOpDelete
	_, isLevel := loggers.ParseLevel(deref(a.Value))
	switch {
	case !deletes && a.Op != kmsg.IncrementalAlterConfigOpSet:
		return errcode.New(kerr.InvalidRequest, "A logger's level is not a list, so it can only be set or deleted.")
	case !slices.Contains(names, a.Name):
		return errcode.New(kerr.InvalidConfig, "There is no logger %.200q: use one of %s.", a.Name, strings.Join(names, ", "))
	case deletes && a.Name == loggers.Root:
		return errcode.New(kerr.InvalidRequest, "The root logger has no parent to take a level from: set one instead.")
	case !deletes && !isLevel:
		return errcode.New(kerr.InvalidConfig, "There is no level %.20q: use TRACE, DEBUG, INFO, WARN, ERROR or FATAL.", *a.Value)
	}
	return nil
}
