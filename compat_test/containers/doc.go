// Package containers tests the images of the Dockerfile on a Docker engine of its own. The tests carry
// the build tag ecosystem, and need root on Linux and what package docker lists.
package containers
