package main

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"net"
	"os"
	"path/filepath"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// floorCommand is the first argument with which the benchmark starts itself as the floor.
const floorCommand = "floor"

// fetchPasses is how often large batches are read back. One pass is too few ticks of the CPU clock.
const fetchPasses = 4

// serveFloor does the least that any broker must, for one connection. It answers a frame with its CRC, having
// appended it to a file. It answers an empty frame with the next of those stored, by sendfile.
func serveFloor(addr, path string) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	conn, err := listener.Accept()
	if err != nil {
		return err
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	var (
		buffer, table = make([]byte, 2<<20), crc32.MakeTable(crc32.Castagnoli)
		frameBytes    int
		stored, next  int64
	)
	for err == nil {
		var n int
		n, err = io.ReadAtLeast(conn, buffer, 4)
		if err != nil {
			break
		}
		if size := 4 + int(binary.BigEndian.Uint32(buffer)); size > 4 {
			if _, err = io.ReadFull(conn, buffer[n:size]); err == nil {
				_, err = file.WriteAt(buffer[:size], stored)
			}
			frameBytes, stored = size, stored+int64(size)
			if err == nil {
				_, err = conn.Write(binary.BigEndian.AppendUint32([]byte{0, 0, 0, 4}, crc32.Checksum(buffer[:size], table)))
			}
		} else if _, err = file.Seek(next%stored, io.SeekStart); err == nil {
			_, err = io.CopyN(conn, file, int64(frameBytes))
			next += int64(frameBytes)
		}
	}
	return err
}

// recyclePages fills the page cache with a scratch file, and frees it for the next writer. A virtual machine pays
// much more for memory that it has not used lately, and that would fall on whichever side goes first.
func recyclePages(dir string, size int64) error {
	f, err := os.CreateTemp(dir, "scratch")
	if err != nil {
		return err
	}
	for written := int64(0); written < size && err == nil; written += int64(len(noise())) {
		_, err = f.Write(noise())
	}
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}

// measureFloor sends a frame n times to a floor in a process of its own, and reads them back.
func measureFloor(ctx context.Context, frame []byte, n int64) (write, read cost, err error) {
	self, err := os.Executable()
	if err != nil {
		return write, read, err
	}
	c, err := rig.NewCluster()
	if err != nil {
		return write, read, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	addrs, err := c.ReservePorts(1)
	if err != nil {
		return write, read, err
	}
	node := c.AddNode()
	node.Command = []string{self, floorCommand, addrs[0], filepath.Join(c.Dir, "floor.log")}
	var conn *bare
	if err = node.Start(); err == nil {
		err = rig.Await(ctx, func() (err error) {
			conn, err = trial{cluster: c}.dialBare(ctx, addrs[0])
			return err
		})
	}
	if err != nil {
		return write, read, err
	}
	defer conn.close()
	repeat := func(frame []byte, n int64) (cost, error) {
		return costOf(c, func() (err error) {
			for ; n > 0 && err == nil; n-- {
				_, err = conn.roundTrip(frame)
			}
			return err
		})
	}
	if err := recyclePages(c.Dir, n*int64(len(frame))); err != nil {
		return write, read, err
	}
	write, err = repeat(frame, n)
	if err == nil {
		read, err = repeat(make([]byte, 4), fetchPasses*n)
	}
	return write, read, err
}
