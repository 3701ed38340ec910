// The LRU cache of work/lru.c, in Go.
package main

import (
	"fmt"
	"math/bits"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

const (
	requestsPerSecond = 200000
	objectsPerRequest = 8
	leastCollections  = 2
	shardCount        = 500
	latencyBits       = 7
)

type entry struct {
	chain, newer, older *entry
	value               *[4]uint64
	key                 uint64
}

type shard struct{ heads []*entry }

type server struct {
	ends          *entry
	shards        [shardCount]*shard
	items, random uint64
	reply         *[128]uint64 // held here so that it is allocated on the heap
}

func (s *server) chainOf(key uint64) **entry {
	hash := mix64(key)
	heads := s.shards[uint32(hash)%shardCount].heads
	return &heads[hash>>32*uint64(len(heads))>>32]
}

func (s *server) linkTo(key uint64) **entry {
	link := s.chainOf(key)
	for *link != nil && (*link).key != key {
		link = &(*link).chain
	}
	return link
}

func (e *entry) unlist() {
	e.newer.older, e.older.newer = e.older, e.newer
}

func (s *server) listAsNewest(e *entry) {
	e.newer, e.older = s.ends, s.ends.older
	s.ends.older.newer = e
	s.ends.older = e
}

func (s *server) addEntry(key uint64) *entry {
	head := s.chainOf(key)
	*head = &entry{chain: *head, value: &[4]uint64{mix64(^key)}, key: key}
	return *head
}

func (s *server) serve() uint64 {
	key, evicted := randomBelow(&s.random, s.items+s.items/4), uint64(0)
	e := *s.linkTo(key)
	if e != nil {
		e.unlist()
	} else {
		oldest := s.ends.newer
		evicted = oldest.key
		oldest.unlist()
		*s.linkTo(evicted) = oldest.chain
		e = s.addEntry(key)
	}
	s.listAsNewest(e)
	s.reply = new([128]uint64)
	copy(s.reply[:], e.value[:])
	return s.reply[0] + evicted
}

func (s *server) fill() {
	s.ends = &entry{}
	s.ends.newer, s.ends.older = s.ends, s.ends
	for i := range s.shards {
		s.shards[i] = &shard{make([]*entry, s.items/shardCount+1)}
	}
	for key := range s.items {
		s.addEntry(key)
	}
	for _, key := range shuffled(int(s.items)) {
		s.listAsNewest(*s.linkTo(uint64(key)))
	}
}

type latencies struct {
	counts [64 << (latencyBits - 1)]uint64
	total  uint64
}

func (l *latencies) record(ns uint64) {
	shift := max(bits.Len64(ns)-latencyBits, 0)
	l.counts[shift<<(latencyBits-1)+int(ns>>shift)]++
	l.total++
}

func (l *latencies) report(name string, perMille uint64) {
	bucket := 0
	for seen := l.counts[0]; seen*1000 < l.total*perMille; seen += l.counts[bucket] {
		bucket++
	}
	shift := max(bucket>>(latencyBits-1)-1, 0)
	fmt.Println("metric", name, "us", float64((bucket-shift<<(latencyBits-1))<<shift)/1000)
}

// Go has no setting that asks for huge pages. The advice stays with the addresses of a block that
// is never touched, and the heap then grows into those.
func adviseHugePages(bytes int) {
	_ = syscall.Madvise(make([]byte, bytes), syscall.MADV_HUGEPAGE)
	debug.FreeOSMemory()
}

var cycles = []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}}

func collections() uint64 {
	metrics.Read(cycles)
	return cycles[0].Value.Uint64()
}

func pauses() *metrics.Float64Histogram {
	samples := []metrics.Sample{{Name: "/sched/pauses/total/gc:seconds"}}
	metrics.Read(samples)
	return samples[0].Value.Float64Histogram()
}

// longestPauseSince gives the lower edge of its bucket, in seconds.
func longestPauseSince(before *metrics.Float64Histogram) (longest float64) {
	after := pauses()
	for i, count := range after.Counts {
		if count > before.Counts[i] {
			longest = max(after.Buckets[i], 0)
		}
	}
	return longest
}

func lru(j job) {
	// With fewer than four, Go has no dedicated marker, and may mark in the server's place.
	if j.option == "4-procs" {
		runtime.GOMAXPROCS(4)
	}
	adviseHugePages(j.size * 160)
	s := &server{items: uint64(j.size / 2), random: 1}
	// Filling is not measured, and makes no garbage.
	percent := debug.SetGCPercent(-1)
	s.fill()
	debug.SetGCPercent(percent)
	runtime.GC()
	pausesBefore, first := pauses(), collections()

	var seen latencies
	requests, start := j.size/objectsPerRequest, time.Now()
	// Reading the count takes a lock, so it is not read at every request.
	for i := 0; i < requests || i%256 != 0 || collections()-first < leastCollections; i++ {
		if i > 4*requests+10*requestsPerSecond {
			fail("the cache is not being collected")
		}
		due := time.Duration(i) * (time.Second / requestsPerSecond)
		for time.Since(start) < due {
		}
		answer := s.serve()
		seen.record(uint64(time.Since(start) - due))
		if i < requests {
			checksum += answer
		}
	}
	seen.report("p50", 500)
	seen.report("p99.9", 999)
	seen.report("longest", 1000)
	fmt.Println("metric pause ms", longestPauseSince(pausesBefore)*1000)
	reportPeakMemory()
	fmt.Println("metric collections times", collections()-first)
}
