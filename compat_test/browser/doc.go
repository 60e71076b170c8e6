// Package browser tests the web console in Chromium, against the kserve binary. The tests carry the build
// tag ecosystem, and need chromium on PATH. With KSERVE_SCREENSHOTS=DIR they leave pictures of the pages there.
package browser
