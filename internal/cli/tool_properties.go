package cli

import "errors"

type clientProperties struct{ file string }

func (p *clientProperties) get(string) string { return "" }
func (p *clientProperties) connection() (*Connection, error) {
	if p.file != "" {
		return nil, errors.New("--command-config is not supported")
	}
	return &Connection{Timeout: toolTimeout, tool: true}, nil
}
