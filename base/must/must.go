// Package must ends a test at an error that the test does not expect. Only tests import it.
package must

// T is the part of [testing.TB] that this package uses. The tests of other frameworks have it too.
type T interface {
	Helper()
	Fatalf(format string, args ...any)
}

// NoError fails the test at once unless err is nil.
func NoError(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// Value returns v, or panics with err. It takes no test, so that a call can be its only argument:
//
//	file := must.Value(os.Open(name))
func Value[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}
