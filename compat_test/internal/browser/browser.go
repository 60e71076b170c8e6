// Package browser drives Chromium as a person would: by what things are called, with the mouse and
// the keyboard. It needs chromium on PATH.
package browser

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"

	"github.com/chromedp/chromedp"
)

var (
	chromium = sync.OnceValues(launch)
	quit     = func() {}
)

// Quit ends the browser, if one was started. Call it as the process ends.
func Quit() { quit() }

// launch starts the one browser that a process's tests share.
func launch() (context.Context, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		return nil, fmt.Errorf("%w: install Debian's package chromium, or link a Chrome under that name", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0)) // as root it does not start otherwise
	allocator, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, cancel := chromedp.NewContext(allocator)
	quit = func() {
		cancel()
		release()
	}
	return ctx, chromedp.Do(ctx)
}
