package browser

import (
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
)

// Widths of the window, in CSS pixels.
const (
	Narrow = 375
	wide   = 1200
)

// Resize sets the window's width.
func (p *Page) Resize(width int64) {
	p.t.Helper()
	run(p, "resizing", chromedp.EmulateViewport(width, 720))
}

// Prefer sets the system's colour scheme to light or dark, and asks for no motion.
func (p *Page) Prefer(scheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{
		{Name: "prefers-color-scheme", Value: scheme}, {Name: "prefers-reduced-motion", Value: "reduce"},
	}})
	p.check("preferring "+scheme, err)
}

// Shot writes pictures of the page, narrow, dark and light, if KSERVE_SCREENSHOTS names a directory.
func (p *Page) Shot(name string) {
	p.t.Helper()
	dir := os.Getenv("KSERVE_SCREENSHOTS")
	if dir == "" {
		return
	}
	p.check("making "+dir, os.MkdirAll(dir, 0o750))
	for _, look := range []struct {
		name, scheme string
		width        int64
	}{{"narrow", "light", Narrow}, {"dark", "dark", wide}, {"light", "light", wide}} {
		p.Resize(look.width)
		p.Prefer(look.scheme)
		picture := run(p, "taking a picture", chromedp.FullScreenshot(100)) // 100 means PNG
		p.check("saving it", os.WriteFile(filepath.Join(dir, name+"-"+look.name+".png"), picture, 0o600))
	}
}
