package jaas

import (
	"errors"
	"fmt"

	"github.com/kserve-broker/kserve/base/textfile"
	"github.com/kserve-broker/kserve/config/source"
)

// ClientLogin returns the options of a client's login module, such as username and password. As in
// Java, they come from the value of sasl.jaas.config, or else from the JAAS file that KAFKA_OPTS names.
func ClientLogin(entry, file string) (map[string]string, error) {
	origin := "sasl.jaas.config"
	if entry == "" && file != "" {
		origin = file
		content, err := textfile.Read(origin, MaxFileBytes)
		if err != nil {
			return nil, fmt.Errorf("the JAAS file of $KAFKA_OPTS: %w", err)
		}
		sections, err := ParseFile(content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
		entry = sections[source.Dotted("KafkaClient")]
	}
	entries, err := Parse(entry)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", origin, err)
	}
	if len(entries) != 1 {
		return nil, errors.New(`a login needs one module in sasl.jaas.config, ` +
			`as PlainLoginModule required username="NAME" password="PASSWORD";`)
	}
	return entries[0].Options, nil
}
