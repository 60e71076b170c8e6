//go:build !unix

package rig

import (
	"errors"
	"os"
)

func terminate(*os.Process) error { return errors.New("a clean stop needs Unix signals") }
