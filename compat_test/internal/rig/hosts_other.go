//go:build !linux

package rig

import (
	"context"
	"errors"
	"net"
)

func dialFrom(context.Context, string, string, string) (net.Conn, error) {
	return nil, errors.New("only Linux has network namespaces")
}
