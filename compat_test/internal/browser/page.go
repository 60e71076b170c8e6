package browser

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// patience bounds each step. It outlasts a broker's session, after which an election comes at the latest.
const patience = 30 * time.Second

// A Page is a tab with storage of its own. Its methods wait for what they need, and end the test if it
// does not come. The test also fails if the page logs an error, breaks its content security policy, or
// asks another server for anything.
type Page struct {
	t      testing.TB
	ctx    context.Context
	origin string

	mu         sync.Mutex
	complaints []string
	allowed    []string
}

// Open returns an empty tab for the pages at origin, such as http://127.0.0.1:9080. It closes with the test.
func Open(t testing.TB, origin string) *Page {
	t.Helper()
	root, err := chromium()
	if err != nil {
		t.Fatal(err)
	}
	return openTab(root, t, origin, chromedp.WithNewBrowserContext())
}

// NewTab returns an empty tab that shares the page's connections, as the tabs of one person's browser do.
func (p *Page) NewTab() *Page {
	p.t.Helper()
	return openTab(p.ctx, p.t, p.origin, chromedp.WithExistingBrowserContext(chromedp.FromContext(p.ctx).BrowserContextID))
}

func openTab(parent context.Context, t testing.TB, origin string, profile chromedp.ContextOption) *Page {
	t.Helper()
	p := &Page{t: t, origin: origin}
	ctx, closeTab := chromedp.NewContext(parent, profile, chromedp.WithListener(p.watch))
	p.ctx = ctx
	t.Cleanup(func() {
		closeTab()
		p.report()
	})
	p.check("opening a tab", chromedp.Do(ctx)) // the tab lives as long as the context of its first use
	_, err := chromedp.Call(ctx, emulation.SetFocusEmulationEnabled, emulation.SetFocusEmulationEnabledParams{Enabled: true})
	p.check("giving it focus", err)
	p.Resize(wide)
	return p
}

// Allow lets the page log errors that contain text. The browser logs one for each request that fails.
func (p *Page) Allow(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.allowed = append(p.allowed, text)
}

func (p *Page) watch(event any) {
	var complaint string
	switch e := event.(type) {
	case *runtime.EventExceptionThrown:
		complaint = (&chromedp.ExceptionError{ExceptionDetails: e.ExceptionDetails}).Error()
	case *runtime.EventConsoleAPICalled:
		complaint = fmt.Sprintf("a call of console.%s", e.Type)
	case *log.EventEntryAdded: // violations of the policy arrive here
		if e.Entry.Level == "error" {
			complaint = e.Entry.Text + " " + e.Entry.URL
		}
	case *network.EventRequestWillBeSent:
		// The browser's own controls draw their icons from data URLs.
		if url := strings.TrimPrefix(e.Request.URL, "blob:"); !strings.HasPrefix(url, p.origin+"/") && !strings.HasPrefix(url, "data:") {
			complaint = "a request for " + url
		}
	}
	if complaint != "" {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.complaints = append(p.complaints, complaint)
	}
}

func (p *Page) report() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, complaint := range slices.Compact(p.complaints) {
		if !slices.ContainsFunc(p.allowed, func(text string) bool { return strings.Contains(complaint, text) }) {
			p.t.Errorf("in the browser: %s", complaint)
		}
	}
}

func (p *Page) check(doing string, err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatalf("%s: %v", doing, err)
	}
}

func run[T any](p *Page, doing string, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	p.check(doing, err)
	return result
}
