package fabrictest_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"testing"
)

// inTest stands in for go test, which gives an example no *testing.T.
func inTest(test func(testing.TB)) {
	t := new(exampleT)
	test(t)
	t.cleanup()
}

// exampleT has the methods that the package calls. It prints a failure, which spoils the example's output.
type exampleT struct {
	testing.TB
	cleanup func()
}

func (t *exampleT) Cleanup(f func())                { t.cleanup = f }
func (*exampleT) Context() context.Context          { return context.Background() }
func (*exampleT) Error(args ...any)                 { fmt.Println(args...) }
func (*exampleT) Failed() bool                      { return false }
func (*exampleT) Fatal(args ...any)                 { log.Panic(args...) }
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (*exampleT) Helper()                           {}
func (*exampleT) Output() io.Writer                 { return os.Stderr }
