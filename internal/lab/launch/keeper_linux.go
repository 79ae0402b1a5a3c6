package launch

import (
	"bytes"
	"errors"
	"os"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/taprdma/taprdma/internal/lab/labctl"
	"github.com/taprdma/taprdma/internal/observe/monitor"
)

// Where there is no PID namespace, a keeper stands between launcher and supervisor and does its work:
//
//	launcher ── keeper ── supervisor ── ranks
//
// Keeper and supervisor are subreapers, so no process can leave them, not even a daemon. When the
// launcher or the supervisor dies, the keeper kills all that is below it and removes their sockets.
// When the keeper dies, the supervisor does the killing. The keeper has a session of its own,
// which a signal to the whole job misses, and the ranks keep the launcher's, and so its terminal.

// keep is the keeper's main. It returns the status to exit with.
func runKeeper() (status int, err error) {
	if err := becomeSubreaper(); err != nil {
		return 0, err
	}
	launcher := os.Getppid()
	var lifeline [2]int // the supervisor's end hangs up when this process dies
	if err := unix.Pipe2(lifeline[:], unix.O_CLOEXEC); err != nil {
		return 0, os.NewSyscallError("pipe", err)
	}
	files := []uintptr{0, 1, 2, launcherFD, labFD, uintptr(lifeline[0])}
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool { return entry == supervisorEnv+"="+roleKeeper })
	env = append(env, supervisorEnv+"="+roleKept)
	pid, err := syscall.ForkExec(selfPath, append([]string{supervisorName}, os.Args[1:]...), &syscall.ProcAttr{Env: env, Files: files})
	if err != nil {
		return 0, os.NewSyscallError("start the supervisor", err)
	}
	// In the same session, the supervisor's exit could orphan the job's group, and bring SIGHUP to all of it.
	_, _ = unix.Setsid()  // it fails only for the leader of a group
	_ = unix.Close(labFD) // or the lab would seem to live on
	// The supervisor starts nothing before this, as until now a signal to the whole job would have killed the keeper too.
	if _, err := unix.Write(lifeline[1], []byte{0}); err != nil {
		return 0, os.NewSyscallError("write", err)
	}

	ended := make(chan unix.WaitStatus, 2)
	go func() {
		var status unix.WaitStatus
		for _, err := unix.Wait4(pid, &status, 0, nil); errors.Is(err, unix.EINTR); {
			_, err = unix.Wait4(pid, &status, 0, nil)
		}
		ended <- status
	}()
	orphaned := make(chan struct{})
	go func() {
		awaitHangUp(launcherFD)
		close(orphaned)
	}()
	var end unix.WaitStatus
	select {
	case end = <-ended:
	case <-orphaned:
	}
	killDescendants()
	awaitExit(launcher)
	monitor.Sweep()
	labctl.Sweep()
	if end.Signaled() {
		return 128 + int(end.Signal()), nil
	}
	return end.ExitStatus(), nil
}

// awaitExit waits for a parent that is dying. It closes its descriptors one by one, so its sockets may still seem alive.
func awaitExit(parent int) {
	for start := time.Now(); os.Getppid() == parent && time.Since(start) < time.Second; time.Sleep(time.Millisecond) {
		folder := "/proc/" + strconv.Itoa(parent)
		status, _ := os.ReadFile(folder + "/status") // it may have ended
		if _, err := os.Readlink(folder + "/exe"); err == nil && !killPending.Match(status) {
			return // it lives: a process loses its program before its descriptors
		}
	}
}

// killPending matches the status of a process that is doomed but has yet to run: bit 8 of a mask of pending signals is SIGKILL.
var killPending = regexp.MustCompile(`(?m)^(Sig|Shd)Pnd:\s*[0-9a-f]*[13579bdf][0-9a-f]{2}$`)

func becomeSubreaper() error {
	return os.NewSyscallError("become a subreaper", unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))
}

// awaitHangUp returns once the other end of a pipe or socket is closed. It reads nothing.
func awaitHangUp(fd int32) {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: fd}}, -1); !errors.Is(err, unix.EINTR) {
			return
		}
	}
}

// killDescendants kills a subreaper's children, then the orphans that this leaves it, and so on.
// A child that has become another user cannot be killed, and stays.
func killDescendants() {
	// A list is no snapshot: it lacks both a child that is reaped meanwhile, and those of its orphans that were looked at before.
	const emptyLists = 3
	for empty := 0; empty < emptyLists; empty++ {
		// One that another goroutine has just reaped counts as killed, for it may have left orphans since the list was made.
		killed := slices.DeleteFunc(children(), func(pid int) bool {
			err := unix.Kill(pid, unix.SIGKILL)
			return err != nil && !errors.Is(err, unix.ESRCH)
		})
		if len(killed) > 0 {
			empty = 0
		}
		for _, pid := range killed {
			_, _ = unix.Wait4(pid, nil, 0, nil) // another goroutine may have reaped it
		}
	}
}

// children returns this process's, dead or alive.
func children() (pids []int) {
	if errors.Is(unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil), unix.ECHILD) {
		return nil
	}
	self := strconv.Itoa(os.Getpid())
	if seen, _ := os.Readlink("/proc/self"); seen != self {
		return nil // /proc is of another PID namespace, whose numbers name other processes here
	}
	entries, _ := os.ReadDir("/proc") // what can be listed will do
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // it may have ended
		// After the name, which may hold anything, come the state and the parent.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == self {
			pids = append(pids, pid)
		}
	}
	return pids
}
