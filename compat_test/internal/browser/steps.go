package browser

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/kserve-broker/kserve/compat_test/internal/rig"
)

// helpers is in scope in every expression that a Page evaluates.
//
//go:embed helpers.js
var helpers string

// Go loads the page afresh at an address below the origin, such as #/topics.
func (p *Page) Go(address string) {
	p.t.Helper()
	run(p, "going to "+address, chromedp.Steps(chromedp.Navigate("about:blank"), chromedp.Navigate(p.origin+"/"+address)))
}

// Eval stores the value of a JavaScript expression in result, as encoding/json would.
func (p *Page) Eval(expression string, result any) {
	p.t.Helper()
	p.check(expression, json.Unmarshal(run(p, expression, evaluate[json.RawMessage](expression)), result))
}

func evaluate[T any](expression string) chromedp.Action[T] {
	return chromedp.Evaluate[T]("{"+helpers+"\n("+expression+")}", chromedp.EvalAwaitPromise)
}

// Await waits until a JavaScript expression is truthy.
func (p *Page) Await(condition string) {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, patience)
	defer cancel()
	err := rig.Await(ctx, func() error {
		holds, err := chromedp.Run(ctx, evaluate[bool]("!!("+condition+")"))
		if err == nil && !holds {
			return errors.New("it is false")
		}
		return err
	})
	if err != nil {
		p.t.Fatalf("waiting for %s: %v; the page says:\n%.4000s", condition, err, run(p, "reading the page", evaluate[string]("document.body.innerText")))
	}
}

// call writes a call of one of the helpers.
func call(function string, arguments ...string) string {
	list, _ := json.Marshal(arguments) // strings always encode
	return fmt.Sprintf("%s(%s)", function, list[1:len(list)-1])
}

// See waits until the page shows all the texts at once. Any run of white space counts as one space.
func (p *Page) See(texts ...string) {
	p.t.Helper()
	p.SeeIn("body", texts...)
}

// SeeIn is See for one of the elements that a CSS selector matches.
func (p *Page) SeeIn(selector string, texts ...string) {
	p.t.Helper()
	p.Await(call("shows", append([]string{selector}, texts...)...))
}

// Gone waits until the page does not show a text.
func (p *Page) Gone(text string) {
	p.t.Helper()
	p.Await("!" + call("shows", "body", text))
}

// Click clicks the first control of that name with the mouse, once nothing covers it.
func (p *Page) Click(name string) {
	p.t.Helper()
	p.Await("window.aimedAt = " + call("aim", name))
	var at struct{ X, Y float64 }
	p.Eval("aimedAt", &at)
	run(p, "clicking "+name, chromedp.MouseClickXY(at.X, at.Y))
}

// Fill replaces the text of the field with that label, or chooses the option with that text or value.
func (p *Page) Fill(label, text string) {
	p.t.Helper()
	p.Await(call("prepare", label, text))
	var typed bool
	p.Eval("document.activeElement.selectionStart !== undefined && document.activeElement.type !== 'datetime-local'", &typed)
	if !typed {
		return
	}
	if text == "" {
		p.Press(kb.Backspace)
		return
	}
	_, err := chromedp.Call(p.ctx, input.InsertText, input.InsertTextParams{Text: text})
	p.check("filling "+label, err)
}

// Press types keys: characters, and those of package kb.
func (p *Page) Press(keys ...string) {
	p.t.Helper()
	run(p, "typing", chromedp.KeyEvent(strings.Join(keys, "")))
}

// TabTo presses Tab until the control of that name has the focus, and checks that this shows.
func (p *Page) TabTo(name string) {
	p.t.Helper()
	const maxTabs = 100
	p.Await(call("named", name))
	for range maxTabs {
		if run(p, "finding the focus", evaluate[bool](call("focusIsOn", name))) {
			p.Await("getComputedStyle(document.activeElement).outlineStyle !== 'none'")
			return
		}
		p.Press(kb.Tab)
	}
	p.t.Fatalf("%d presses of Tab do not reach %q", maxTabs, name)
}
