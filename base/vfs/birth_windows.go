package vfs

import (
	"os"

	"golang.org/x/sys/windows"
)

// Birth returns the file index, because on Windows a copy can keep the creation time.
func (osFS) Birth(dir string) (uint64, error) {
	f, err := os.Open(dir)
	if err != nil {
		return 0, err
	}
	defer f.Close()
	var info windows.ByHandleFileInformation
	err = control(f, "stat", func(fd uintptr) error { return windows.GetFileInformationByHandle(windows.Handle(fd), &info) })
	return uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow), err
}

// Times returns zero times, because on Windows a copy can keep the creation time.
func (osFS) Times(string) Times { return Times{} }
