// Package manual runs the examples of the README and the manual, and checks the OpenAPI file against real exchanges.
package manual
