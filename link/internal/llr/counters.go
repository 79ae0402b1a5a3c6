// Package llr is Ultra Ethernet's Link Layer Retry: go-back-N between the two
// ends of one link. Each direction has a Sender at one end and a Receiver at
// the other, which talk in control ordered sets.
package llr

// Counters has the fields of link.LLRCounters, which documents them.
type Counters struct {
	TxInit     uint64
	TxInitEcho uint64
	TxAck      uint64
	TxNack     uint64
	RxInit     uint64
	RxInitEcho uint64
	RxAck      uint64
	RxNack     uint64

	TxOK       uint64
	TxPoisoned uint64
	TxDiscard  uint64
	TxReplay   uint64

	RxOK               uint64
	RxPoisoned         uint64
	RxBad              uint64
	RxExpectedGood     uint64
	RxExpectedPoisoned uint64
	RxExpectedBad      uint64
	RxMissing          uint64
	RxDuplicate        uint64
	RxSeqError         uint64
	RxReplay           uint64

	TxReplayedFrames uint64
	TxFlushes        uint64
	TxFlushedFrames  uint64
}
