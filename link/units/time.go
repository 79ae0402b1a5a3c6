// Package units holds what a link counts in: time in picoseconds, and rates in
// bits per second. Package link repeats the names that most programs need.
//
// A [Rate] turns bytes into a [Duration] and back, which sizes buffers and windows.
// [FromStd] and [Duration.Std] convert from and to package time.
package units

import (
	"math"
	"time"
)

// Time is picoseconds since a device or a simulation started. One byte lasts
// 10 ps at 800 Gb/s, so nanoseconds would be too coarse.
type Time int64

// Duration is a span of picoseconds.
type Duration int64

// Never is later than every real deadline.
const Never Time = math.MaxInt64

// Common durations.
const (
	Picosecond  Duration = 1
	Nanosecond           = 1000 * Picosecond
	Microsecond          = 1000 * Nanosecond
	Millisecond          = 1000 * Microsecond
	Second               = 1000 * Millisecond
)

// Add returns t+d, or Never if that is beyond the end of the clock.
func (t Time) Add(d Duration) Time {
	sum := t + Time(d)
	if d > 0 && sum < t {
		return Never
	}
	return sum
}

// Sub returns t-u.
func (t Time) Sub(u Time) Duration { return Duration(t - u) }

// FromStd converts d, saturating at about 106 days either way.
func FromStd(d time.Duration) Duration {
	const limit = time.Duration(math.MaxInt64 / Nanosecond)
	return Duration(min(max(d, -limit), limit)) * Nanosecond
}

// Std converts d, rounding toward zero.
func (d Duration) Std() time.Duration { return time.Duration(d / Nanosecond) }

// Microseconds returns d with its fraction.
func (d Duration) Microseconds() float64 { return float64(d) / float64(Microsecond) }

// String prints d as package time does, to the nanosecond.
func (d Duration) String() string { return d.Std().String() }
