package launch

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/taprdma/taprdma/fabric/internal/roster"
	"github.com/taprdma/taprdma/internal/jobenv"
)

// Where another launcher has started the ranks, rank 0 does the supervisor's
// bookkeeping over kernel TCP. There the socket cannot say who is asking, so
// each connection starts with a greeting.
type greeting struct {
	Protocol   [8]byte
	Job        [sha256.Size]byte
	Size, Rank uint32
}

// protocol changes whenever two versions could not run together.
var protocol = [8]byte([]byte("taprdma1"))

// silence is how long a machine may answer nothing, not even in its kernel, before it counts as gone.
const silence = 8 * time.Second

var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 2 * time.Second, Interval: time.Second, Count: int(silence/time.Second) - 2}

// errOtherJob is a refusal that may pass, as the port may be one that an earlier run still holds.
var errOtherJob = errors.New("another job is meeting there")

func greetingOf(job jobenv.Job) greeting {
	return greeting{protocol, sha256.Sum256([]byte(job.ID)), uint32(job.Size), uint32(job.Rank)}
}

// A Rendezvous is a supervisor with no processes or switches, inside rank 0.
type Rendezvous struct {
	*supervisor
	greeting greeting
	listener net.Listener
	warn     func(string)
	gathered [2][][]byte // for a barrier and the next, as no rank is further ahead than that
	untold   int         // ranks that have finished, and wait for the result
}

// Listen opens a job's rendezvous, which hands the plan to every rank.
func Listen(job jobenv.Job, plan []byte, warn func(string)) (*Rendezvous, error) {
	// A machine's own name often stands for loopback on it, so only a number limits where it listens.
	address := job.Rendezvous
	if host, port, _ := net.SplitHostPort(address); host != "localhost" && net.ParseIP(host) == nil {
		address = ":" + port
	}
	listener, err := (&net.ListenConfig{KeepAliveConfig: keepAlive}).Listen(context.Background(), "tcp4", address)
	if err != nil {
		return nil, fmt.Errorf("rank 0 cannot hold the rendezvous (TAPRDMA_RENDEZVOUS must be its machine, and a free port): %w", err)
	}
	s := &supervisor{job: Job{Plan: plan}, roster: roster.New(job.Size), ended: make(chan struct{}), countSwitches: func() []byte { return nil }}
	s.changed.L = &s.mu
	for rank := range job.Size {
		s.hosts = append(s.hosts, &host{rank: rank})
	}
	r := &Rendezvous{supervisor: s, greeting: greetingOf(job), listener: listener, warn: warn}
	r.gathered = [2][][]byte{make([][]byte, job.Size), make([][]byte, job.Size)}
	go r.accept()
	go r.keepTime(job.Timeout)
	return r, nil
}

// keepTime gives up on ranks that do not come, and on those that do not stop once the run has failed.
func (r *Rendezvous) keepTime(timeout time.Duration) {
	late := time.AfterFunc(timeout, func() {
		r.locked(func() {
			var missing []string
			for _, h := range r.hosts {
				if h.session == nil {
					missing = append(missing, fmt.Sprint(h.rank))
					r.roster.Finish(h.rank)
				}
			}
			if len(missing) > 0 {
				r.fail(fmt.Errorf("rank %s did not come to the rendezvous in %v", strings.Join(missing, ", "), timeout), false)
			}
		})
	})
	<-r.ended
	late.Stop()
	r.locked(func() {
		for _, h := range r.hosts {
			r.roster.Finish(h.rank)
		}
	})
}

func (r *Rendezvous) accept() {
	for {
		conn, err := r.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			r.locked(func() { r.fail(fmt.Errorf("the rendezvous: %w", err), false) })
			time.Sleep(100 * time.Millisecond) // descriptors may come free, and the ranks must hear of it
			continue
		}
		go r.receive(newChannel(conn))
	}
}

func (r *Rendezvous) receive(c *channel) {
	var g greeting
	var request message
	// What is no rank of ours is dropped, and does the run no harm.
	if c.SetReadDeadline(time.Now().Add(time.Minute)) != nil || binary.Read(c.Conn, binary.BigEndian, &g) != nil ||
		g.Protocol != protocol || c.Decode(&request) != nil || c.SetReadDeadline(time.Time{}) != nil {
		_ = c.Close() // nothing was written
		return
	}
	var err error
	switch {
	case g.Job != r.greeting.Job:
		err = errOtherJob
	case g.Size != r.greeting.Size || g.Rank >= g.Size:
		err = fmt.Errorf("rank 0 is one of %d ranks, and rank %d one of %d", r.greeting.Size, g.Rank, g.Size)
	case request.Verb == verbAttach:
		if r.attach(r.hosts[g.Rank], c) == nil {
			return
		}
		err = fmt.Errorf("another process is rank %d already", g.Rank)
	}
	defer c.Close()
	if err != nil {
		_ = c.Encode(result(err)) // the caller may have stopped waiting
		return
	}
	r.reply(r.hosts[g.Rank], c, request)
}

func (r *Rendezvous) reply(h *host, c *channel, request message) {
	var answer message
	switch request.Verb {
	case verbGather:
		answer = r.gather(h.rank, request.Data)
	case verbWarn:
		r.warn(request.Text)
	case verbCount:
		answer.Data = r.count()[1:] // without the switches'
	case verbFinish:
		r.locked(func() { r.untold++ })
		defer r.locked(func() { r.untold-- })
		answer = r.answer(h, c, request)
	default:
		answer = r.answer(h, c, request)
	}
	_ = c.Encode(answer) // the rank may have stopped waiting
}

// gather is a barrier at which each rank brings something, and gets what all have brought.
func (r *Rendezvous) gather(rank int, own [][]byte) (answer message) {
	var b roster.Barrier
	r.locked(func() {
		b, _ = r.roster.Arrive(rank)
		r.gathered[b%2][rank] = slices.Concat(own...)
	})
	err := r.await(func() (bool, error) { return r.roster.Passed(b) })
	answer = result(err)
	if err == nil {
		r.locked(func() { answer.Data = slices.Clone(r.gathered[b%2]) })
	}
	return answer
}

// Close ends the rendezvous, once the ranks that have finished have the result.
func (r *Rendezvous) Close() {
	r.endNow()
	_ = r.await(func() (bool, error) { return r.untold == 0, nil }) // it cannot fail
	_ = r.listener.Close()                                          // nothing was written
	r.locked(func() {
		r.roster.Fail(errors.New("rank 0 has left"), true) // which ends the watches
		for _, h := range r.hosts {
			if h.session != nil {
				_ = h.session.Close() // nothing is left to ask
			}
		}
	})
}

// Join attaches a rank to its job's rendezvous, for which it waits.
func Join(ctx context.Context, job jobenv.Job) (*Rank, error) {
	r := &Rank{Number: job.Rank, keeper: "rank 0", dial: func(ctx context.Context) (net.Conn, error) { return dialRendezvous(ctx, job) }}
	patient, cancel := context.WithTimeout(ctx, job.Timeout)
	defer cancel()
	obstacle := errors.New("it does not answer")
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		session, answer, err := r.open(patient, message{Verb: verbAttach})
		switch {
		case err == nil:
			r.session, r.Plan = session, slices.Concat(answer.Data...)
			return r, nil
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case patient.Err() != nil:
			return nil, fmt.Errorf("rank %d found no rank 0 at %s in %v: %w", job.Rank, job.Rendezvous, job.Timeout, obstacle)
		case isRemote(err) && err.Error() != errOtherJob.Error():
			return nil, fmt.Errorf("the rendezvous at %s: %w", job.Rendezvous, err)
		}
		obstacle = err
		select {
		case <-patient.Done():
		case <-time.After(pause):
		}
	}
}

func dialRendezvous(ctx context.Context, job jobenv.Job) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: silence, KeepAliveConfig: keepAlive}).DialContext(ctx, "tcp4", job.Rendezvous)
	if err != nil {
		return nil, err
	}
	// A connection ends after its answer. Were it to linger, a loop of barriers would use up the ports.
	if err := errors.Join(conn.(*net.TCPConn).SetLinger(0), binary.Write(conn, binary.BigEndian, greetingOf(job))); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

// Addresses returns those of this machine and of rank 0's, on the way between them.
func (r *Rank) Addresses() (own, first netip.Addr) {
	return r.session.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap(), r.session.RemoteAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
}

// Gather is a Barrier that returns what each rank has brought to it. Only a rendezvous knows it.
func (r *Rank) Gather(ctx context.Context, own []byte) ([][]byte, error) {
	answer, err := r.call(ctx, message{Verb: verbGather, Data: [][]byte{own}})
	return answer.Data, err
}
