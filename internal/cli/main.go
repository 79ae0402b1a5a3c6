// Package cli is what the taprdma command and the examples share: the flags
// that describe a fabric, and how a program parses, stops and exits.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/taprdma/taprdma/fabric"
)

// Exit statuses, on which scripts depend.
const (
	statusFailed      = 1
	statusUsage       = 2
	statusInterrupted = 130 // as a shell reports SIGINT
)

type usageError struct{ error }

func (e usageError) Unwrap() error { return e.error }

// Usagef returns an error that is the fault of the command line or of an input
// file, for which Main exits with status 2.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

type statusError struct {
	cause  error
	status int
}

func (e statusError) Error() string { return fmt.Sprintf("exit status %d: %v", e.status, e.cause) }

// Exit returns an error for which Main exits with status, whatever signals have
// come, as it must to pass on another program's. It reports cause unless that is nil.
func Exit(status int, cause error) error { return statusError{cause, status} }

// Main parses the command line into grammar, a kong struct, calls run, and
// exits: with 0 on success, 1 on failure, 2 on bad usage and 130 when
// interrupted. An error takes one line. Ctrl-C or SIGTERM ends run's context,
// and a second one ends the process at once.
func Main(name, description string, grammar any, run func(context.Context, *kong.Context) error, options ...kong.Option) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	parser := kong.Must(grammar, append([]kong.Option{kong.Name(name), kong.Description(description)}, options...)...)
	os.Exit(execute(ctx, parser, os.Args[1:], run))
}

func execute(ctx context.Context, parser *kong.Kong, args []string, run func(context.Context, *kong.Context) error) (status int) {
	parsed, err := parser.Parse(args)
	if err != nil {
		return report(parser.Stderr, parser.Model.Name, fmt.Errorf("%w (see %s --help)", err, commandSoFar(parser, err)), statusUsage)
	}
	err = run(ctx, parsed)
	_, usage := errors.AsType[usageError](err)
	exit, chosen := errors.AsType[statusError](err)
	switch {
	case err == nil:
		return 0
	case chosen && exit.cause == nil:
		return exit.status
	case chosen:
		return report(parser.Stderr, parser.Model.Name, exit.cause, exit.status)
	case ctx.Err() != nil:
		return report(parser.Stderr, parser.Model.Name, errors.New("interrupted"), statusInterrupted)
	case usage || errors.Is(err, fabric.ErrConfig):
		return report(parser.Stderr, parser.Model.Name, err, statusUsage)
	default:
		return report(parser.Stderr, parser.Model.Name, err, statusFailed)
	}
}

// commandSoFar returns the words, such as "taprdma bench", that were understood before a parse failed.
func commandSoFar(parser *kong.Kong, err error) string {
	words := []string{parser.Model.Name}
	if failure, ok := errors.AsType[*kong.ParseError](err); ok && failure.Context != nil {
		for _, step := range failure.Context.Path {
			if step.Command != nil {
				words = append(words, step.Command.Name)
			}
		}
	}
	return strings.Join(words, " ")
}

func report(w io.Writer, name string, err error, status int) int {
	fmt.Fprintf(w, "%s: %s\n", name, strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
	return status
}
