// Package console serves the pages of the web console. They are plain JavaScript modules in the folder web, which need no
// build step and get all their data from the routes of package api.
package console

import (
	"embed"
	"net/http"
	"path"

	"github.com/kserve-broker/kserve/internal/web"
)

// pagePolicy lets the pages load their own files and call their own server, and nothing else. With
// Trusted Types and no policy, the browser refuses every way of turning a string into markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"frame-ancestors 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed web
var files embed.FS

// AddRoutes adds the pages to a mux.
func AddRoutes(mux *http.ServeMux) {
	mux.HandleFunc("GET /{$}", servePage)
	mux.HandleFunc("GET /ui/{file...}", servePage)
}

// servePage answers with a file of the web console. The files are the same for everybody and hold
// no data, so they need no token: it is the page that asks for one.
func servePage(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("file")
	if r.URL.Path == "/" {
		name = "index.html"
	}
	content, err := files.ReadFile("web/" + name)
	if err != nil {
		web.WriteLine(w, http.StatusNotFound, "the console has no such file: it starts at /")
		return
	}
	header := w.Header()
	header.Set("Content-Type", contentType(name))
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-cache") // Another version of kserve may have this address next.
	_, _ = w.Write(content)                 // A write fails only if the caller has gone.
}

// contentType does not ask package mime, whose answers depend on the machine: a browser refuses a
// module that Windows' registry calls plain text.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".html":
		return "text/html; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	}
	return "application/octet-stream"
}
