package launch

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taprdma/taprdma/internal/lab/labctl"
	"github.com/taprdma/taprdma/internal/lab/lend"
	"github.com/taprdma/taprdma/internal/lab/medium"
	"github.com/taprdma/taprdma/internal/lab/netlab"
	"github.com/taprdma/taprdma/internal/lab/runstate"
)

// pausedRole is that of a supervisor which is running its main. It is set before that starts.
var pausedRole string

// Supervise returns at once unless [Run] started this process, and then never, unless the job RunsMain.
// It is called from an init function, so that the program's main does not run.
func Supervise(media func(name string) *medium.Medium, start StartSwitches) {
	role := os.Getenv(supervisorEnv)
	if role == "" {
		return
	}
	// Ctrl-C reaches the launcher too, which decides what it means.
	signal.Notify(make(chan os.Signal, 1), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT)
	if role == roleKeeper || os.Getenv(runsMainEnv) == "" {
		exitAfterRole(role, media, start)
	}
	pausedRole = role
	// Whatever main starts is no supervisor.
	_, _ = os.Unsetenv(supervisorEnv), os.Unsetenv(runsMainEnv) // neither can fail
	for fd := launcherFD; fd <= lifelineFD; fd++ {
		unix.CloseOnExec(fd)
	}
}

// Paused reports whether this process is a supervisor that waits for [Resume].
func Paused() bool { return pausedRole != "" }

// Resume never returns in such a process, and at once in any other.
func Resume(media func(name string) *medium.Medium, start StartSwitches) {
	if Paused() {
		exitAfterRole(pausedRole, media, start)
	}
}

func exitAfterRole(role string, media func(name string) *medium.Medium, start StartSwitches) {
	status, err := runRole(role, func() error { return supervise(media, start) })
	if err != nil && !errors.Is(err, unix.EPIPE) { // a launcher that is gone needs no outcome
		fmt.Fprintf(os.Stderr, "taprdma: supervisor (%s is set): %v\n", supervisorEnv, ExplainDescriptors(err))
		status = 1
	}
	os.Exit(status)
}

// runRole takes one of the roles, and returns the status to exit with.
func runRole(role string, supervise func() error) (status int, err error) {
	done := make(chan error, 2)
	switch {
	case role == roleKeeper:
		return runKeeper()
	case role == roleKept:
		if err := becomeSubreaper(); err != nil {
			return 0, err
		}
		defer killDescendants()
		unix.CloseOnExec(lifelineFD)
		_, _ = unix.Read(lifelineFD, make([]byte, 1)) // until the keeper is ready, or dead
		go func() {
			awaitHangUp(lifelineFD)
			done <- nil
		}()
	case os.Getpid() != 1:
		return 0, errors.New("no launcher started this process")
	}
	unix.CloseOnExec(labFD)
	go func() { done <- supervise() }() // this goroutine is tied to the main thread
	return 0, <-done
}

func supervise(media func(string) *medium.Medium, start StartSwitches) error {
	conn, err := adopt(launcherFD)
	if err != nil {
		return err
	}
	s := &supervisor{launcher: newChannel(conn), ended: make(chan struct{})}
	s.changed.L = &s.mu
	if err := s.launcher.Decode(&s.job); err != nil {
		return nil // the launcher was interrupted, and says so itself
	}
	if s.job.Medium = media(s.job.Medium.Name); s.job.Medium.Namespaces {
		netlab.MountProc()
	}
	if s.job.Hosts == nil {
		return s.launcher.Encode(result(netlab.Probe()))
	}
	return s.launcher.Encode(result(s.run(start)))
}

// A supervisor builds a fabric, starts its ranks and decides how the run ended.
type supervisor struct {
	job           Job
	launcher      *channel
	countSwitches func() []byte // nil if there are none
	network       *lend.Network
	lender        *lend.Lender      // nil at a rendezvous
	ready         atomic.Bool       // every rank's link has come up
	hub           *netlab.Namespace // of the management network, which lasts while this holds it

	mu      sync.Mutex
	changed sync.Cond // of the run state
	state   *runstate.State
	hosts   []*host
	retired [][]byte      // the summed counters of programs that have left a lab, if any
	ended   chan struct{} // closed when no rank is left, or their grace period is over
	end     sync.Once
}

// A host is one end of some cables, and the process that runs there.
type host struct {
	rank      int
	namespace *netlab.Namespace // nil if the medium needs none
	socket    string            // on which its programs call
	listener  *net.UnixListener
	ends      []medium.End // by port
	lent      bool
	pid       int // zero before it starts and once it is reaped
	signalled bool
	session   *session // nil until a program attaches
}

func (s *supervisor) run(start StartSwitches) error {
	s.state = runstate.New(len(s.job.Hosts))
	s.state.MaxFailures = s.job.MaxFailures
	for rank := range s.job.Hosts {
		s.hosts = append(s.hosts, &host{rank: rank})
	}
	if s.job.Export {
		return s.export()
	}
	if err := s.build(s.job.Plan, start, s.warn); err != nil {
		return err
	}
	if err := s.lendHosts(); err != nil {
		return err
	}
	if s.job.Lab != "" {
		return s.runLab()
	}
	s.locked(s.startRanks)
	go s.reap()
	go s.abortAtHangUp(errors.New("the launcher was interrupted"))
	<-s.ended
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.state.Cause()
}

func (s *supervisor) startRanks() {
	for _, h := range s.hosts {
		if s.state.Cause() != nil {
			s.state.Finish(h.rank)
		} else if err := h.do(func() error { return s.startRank(h) }); err != nil {
			s.fail(fmt.Errorf("rank %d: %w", h.rank, err), false)
			s.state.Finish(h.rank)
		}
	}
}

// startRank runs inside the host's namespace. Only rank 0 reads standard input.
func (s *supervisor) startRank(h *host) error {
	err := s.listen(h, s)
	if err != nil {
		return err
	}
	stdin := os.Stdin
	if h.rank > 0 {
		if stdin, err = os.Open(os.DevNull); err != nil {
			return err
		}
		defer stdin.Close()
	}
	h.pid, err = syscall.ForkExec(s.job.Path, s.job.Args, &syscall.ProcAttr{
		Env:   s.environment(h.rank),
		Files: []uintptr{stdin.Fd(), os.Stdout.Fd(), os.Stderr.Fd()},
		Sys:   &syscall.SysProcAttr{Pdeathsig: unix.SIGKILL}, // for when the keeper is killed too
	})
	if err != nil {
		return fmt.Errorf("start %s: %w", s.job.Path, err)
	}
	return nil
}

func (s *supervisor) environment(rank int) []string {
	own := s.job.Hosts[rank]
	var peers []string
	for _, peer := range s.job.Hosts {
		peers = append(peers, peer.Addr.Addr().String())
	}
	gateway, _ := own.Gateway.MarshalText() // it never fails
	env := slices.Concat(s.job.Env, []string{
		labctl.NameEnv + "=" + s.job.Lab,
		labctl.SettingsEnv + "=" + own.Settings,
		fmt.Sprint(rankEnv, "=", rank),
		fmt.Sprint(sizeEnv, "=", len(s.job.Hosts)),
		tapEnv + "=" + own.TAP,
		addrEnv + "=" + own.Addr.String(),
		gatewayEnv + "=" + string(gateway),
		peersEnv + "=" + strings.Join(peers, ","),
		wireEnv + "=" + s.job.Medium.Name,
		s.lender.Env(rank),
		controlEnv + "=" + s.hosts[rank].socket,
	})
	return (&exec.Cmd{Env: env}).Environ() // which keeps the last value of each name
}

// reap collects children, orphans included, until no rank's process is left.
func (s *supervisor) reap() {
	for running := true; running; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			break
		}
		s.locked(func() {
			running = false
			for _, h := range s.hosts {
				if h.pid == pid {
					s.exited(h, status)
				}
				running = running || h.pid != 0
			}
		})
	}
	s.endNow()
}

func (s *supervisor) exited(h *host, status unix.WaitStatus) {
	h.pid = 0
	finished := s.state.Finished(h.rank)
	switch {
	case h.signalled, finished && s.state.Cause() != nil: // it ended because the run did
	case status.Signaled():
		s.failRank(h, fmt.Errorf("rank %d died of %s (%v)", h.rank, unix.SignalName(status.Signal()), status.Signal()), false)
	case status.ExitStatus() != 0:
		s.failRank(h, fmt.Errorf("rank %d exited with status %d", h.rank, status.ExitStatus()), false)
	case h.session != nil && !finished:
		s.failRank(h, errVanished(h.rank), false)
	}
	s.state.Finish(h.rank)
}

func errVanished(rank int) error {
	return fmt.Errorf("rank %d exited before its function returned", rank)
}

// failRank is fail, unless the job goes on without the rank.
func (s *supervisor) failRank(h *host, cause error, isSecondary bool) {
	if tolerated, first := s.state.Tolerate(h.rank); !tolerated {
		s.fail(cause, isSecondary)
	} else if first {
		s.warn(fmt.Sprintf("the run goes on, though %v", cause))
	}
}

// fail records a failure, and at the first one asks every rank to stop: an
// attached one by answering its watch, and any other by a signal.
func (s *supervisor) fail(cause error, isSecondary bool) {
	first := s.state.Cause() == nil
	s.state.Fail(cause, isSecondary)
	if !first {
		return
	}
	time.AfterFunc(gracePeriod, s.endNow)
	for _, h := range s.hosts {
		if h.pid != 0 && h.session == nil {
			h.signalled = unix.Kill(h.pid, unix.SIGTERM) == nil
		}
	}
}

// abort is fail for a caller that does not hold the lock.
func (s *supervisor) abort(cause error) { s.locked(func() { s.fail(cause, false) }) }

func (s *supervisor) abortAtHangUp(cause error) {
	_ = s.launcher.Decode(new(message)) // it sends nothing more, and hangs up to stop the run
	s.abort(cause)
}

func (s *supervisor) endNow() { s.end.Do(func() { close(s.ended) }) }

// locked calls change under the lock, then wakes whoever waits on the run state.
func (s *supervisor) locked(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed.Broadcast()
}

// warn needs no lock, as an Encoder is safe for concurrent use.
func (s *supervisor) warn(text string) {
	_ = s.launcher.Encode(message{Verb: msgWarn, Text: text}) // without a launcher, this process is about to die
}
