package sim

// Set gives the machine settings on top of those that it has, from its next start.
func (m *Machine) Set(settings ...string) { m.settings = append(m.settings, settings...) }
