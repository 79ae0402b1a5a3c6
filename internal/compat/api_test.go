package compat

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"runtime"
	"testing"
)

func TestRecordedAPI(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the record is of the API on Linux")
	}
	packages := list(t, "-export")
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(packages[path].Export) })
	var lines []string
	for path, p := range packages {
		if !p.isPublic() {
			continue
		}
		pkg, err := compiled.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		s := surfaceOf(pkg)
		lines = append(lines, s.lines...)
		// The fields and methods of such types would be promised, and yet not recorded.
		for other := range s.mentioned {
			if p := packages[other.Path()]; !p.Standard && !p.isPublic() {
				t.Errorf("the API of %s has a type of %s", path, other.Path())
			}
		}
		for _, name := range s.hidden {
			t.Errorf("the API of %s has the unexported type %s", path, name)
		}
	}
	Keep(t, "testdata/api.txt", lines)
}

func linesOf(t *testing.T, declarations string) []string {
	t.Helper()
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "p.go", "package p; "+declarations, 0)
	if err != nil {
		t.Fatal(err)
	}
	pkg, err := new(types.Config).Check("p", files, []*ast.File{file}, nil)
	if err != nil {
		t.Fatal(err)
	}
	return surfaceOf(pkg).lines
}

func TestWhichChangesBreakTheAPI(t *testing.T) {
	const breaks, keeps = true, false
	for _, tc := range []struct {
		before, after string
		want          bool
	}{
		{"func A() {}; func B() {}", "func A() {}", breaks},
		{"func A(int) {}", "func A(int64) {}", breaks},
		{"func A(int) {}", "func A(int, ...int) {}", breaks},
		{"func A([]int) {}", "func A(...int) {}", breaks},
		{"func A() {}", "func A() error { return nil }", breaks},
		{"func A(chan int) {}", "func A(<-chan int) {}", breaks},
		{"func A[T ~int | ~uint]() {}", "func A[T ~int]() {}", breaks},
		{"func A[T ~int]() {}", "func A[T int]() {}", breaks},
		{"func A[T any]() {}", "func A[T comparable]() {}", breaks},
		{"type I interface{ A() }", "type I interface{ A(); B() }", breaks},
		{"type I interface{ A() }", "type I interface{ A(); b() }", breaks},
		{"type I interface{ A(); b() }", "type I interface{ b() }", breaks},
		{"type S struct{ A, B int }", "type S struct{ A int }", breaks},
		{"type S struct{ A int }", "type S struct{ A int; b []int }", breaks},
		{"type S struct{ A int `json:\"a\"` }", "type S struct{ A int `json:\"b\"` }", breaks},
		{"type E struct{}; type S struct{ E }", "type E struct{}; type S struct{ E E }", breaks},
		{"type e struct{ A int }; type S struct{ *e }", "type e struct{}; type S struct{ *e }", breaks},
		{"type S int; func (S) M() {}", "type S int; func (*S) M() {}", breaks},
		{"type S uint8", "type S uint16", breaks},
		{"const (A = iota; B)", "const (A = iota; C; B)", breaks},
		{"const A = 1", "const A int = 1", breaks},
		{"var V error", "var V string", breaks},

		{"func A() {}", "func A() {}; func B() {}; type C int; const D = 1", keeps},
		{"func A(n int, f func(b byte)) {}", "func A(size int, g func(uint8)) {}", keeps},
		{"func A[T any](T) {}", "func A[E any](E) {}", keeps},
		{"type I interface{ a() }", "type I interface{ a(); B() }", keeps},
		{"type S struct{ A, b int }", "type S struct{ B string; A int }; func (S) M() {}", keeps},
		{"type S int; func (*S) M() {}", "type S int; func (S) M() {}", keeps},
	} {
		if gone := Missing(linesOf(t, tc.before), linesOf(t, tc.after)); (len(gone) > 0) != tc.want {
			t.Errorf("from %s to %s: the lines that go are %q", tc.before, tc.after, gone)
		}
	}
}
