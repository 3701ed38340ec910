// The dereference loops of work/get_loops.h and the binary-trees of work/trees.c, in Go.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"weak"
)

const (
	hotRefs   = 1024
	hotLaps   = 256
	minDepth  = 4
	maxPasses = 1000
)

type job struct {
	option  string
	variant string
	size    int
	threads int
	budget  time.Duration
}

var checksum uint64

func fail(why string) {
	fmt.Fprintln(os.Stderr, "wisp-bench: go:", why)
	os.Exit(1)
}

// parallel gives the time from the first thread's start to the last one's end, and their sum.
func (j job) parallel(body func(index int) uint64) (float64, uint64) {
	var arrived, sum atomic.Uint64
	var group sync.WaitGroup
	starts, ends := make([]time.Time, j.threads), make([]time.Time, j.threads)
	for index := range j.threads {
		group.Add(1)
		go func() {
			defer group.Done()
			for arrived.Add(1); arrived.Load() < uint64(j.threads); {
				runtime.Gosched()
			}
			starts[index] = time.Now()
			sum.Add(body(index))
			ends[index] = time.Now()
		}()
	}
	group.Wait()
	first, last := slices.MinFunc(starts, time.Time.Compare), slices.MaxFunc(ends, time.Time.Compare)
	return float64(last.Sub(first)), sum.Load()
}

// repeat is bench_repeat.
func (j job) repeat(body func(index int) uint64) float64 {
	deadline := time.Now().Add(j.budget)
	first, sum := j.parallel(body)
	checksum += sum
	var passes []float64
	for len(passes) < maxPasses && time.Now().Before(deadline) {
		pass, _ := j.parallel(body)
		passes = append(passes, pass)
	}
	if len(passes) == 0 {
		return first
	}
	slices.Sort(passes)
	if j.threads == 1 {
		return passes[0]
	}
	return passes[len(passes)/2]
}

func mix64(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// randomBelow is random_below.
func randomBelow(state *uint64, bound uint64) uint64 {
	*state += 0x9e3779b97f4a7c15
	return mix64(*state) >> 32 * bound >> 32
}

// shuffled is bench_shuffled.
func shuffled(count int) []uint32 {
	order := make([]uint32, count)
	state := uint64(1)
	for i := range order {
		other := randomBelow(&state, uint64(i+1))
		order[i] = order[other]
		order[other] = uint32(i)
	}
	return order
}

type object struct {
	value uint64
	next  weak.Pointer[object]
	_     [2]uint64
}

func sumTargets(refs []weak.Pointer[object], laps int) (sum uint64) {
	for range laps {
		for _, ref := range refs {
			sum += ref.Value().value
		}
	}
	return sum
}

func sumChain(ref weak.Pointer[object], steps int) (sum uint64) {
	for range steps {
		target := ref.Value()
		sum += target.value
		ref = target.next
	}
	return sum
}

func get(j job) {
	// Nothing dies here, and a collection in progress would slow the timed loops.
	debug.SetGCPercent(-1)
	objects := make([]*object, j.size)
	weaks := make([]weak.Pointer[object], j.size)
	for i := range objects {
		objects[i] = &object{value: uint64(i + 1)}
		weaks[i] = weak.Make(objects[i])
	}
	order := shuffled(j.size)
	refs := make([]weak.Pointer[object], max(j.size, hotRefs))
	for i := range refs {
		refs[i] = weaks[order[i%j.size]]
	}
	for i, at := range order {
		objects[at].next = weaks[order[(i+1)%j.size]]
	}

	if j.variant == "hot" {
		hot := j.repeat(func(int) uint64 { return sumTargets(refs[:hotRefs], hotLaps) })
		fmt.Println("metric time ns", hot/(hotRefs*hotLaps))
	} else {
		independent := j.repeat(func(int) uint64 { return sumTargets(refs[:j.size], 1) })
		fmt.Println("metric independent ns", independent/float64(j.size))
		chain := j.repeat(func(int) uint64 { return sumChain(refs[0], j.size) })
		fmt.Println("metric chain ns", chain/float64(j.size))
	}
	runtime.KeepAlive(objects)
}

type tree struct{ left, right *tree }

func build(depth int) *tree {
	if depth == 0 {
		return &tree{}
	}
	return &tree{build(depth - 1), build(depth - 1)}
}

func (t *tree) count() uint64 {
	if t.left == nil {
		return 1
	}
	return 1 + t.left.count() + t.right.count()
}

func trees(j job) {
	start := time.Now()
	checksum += build(j.size + 1).count()
	longLived := build(j.size)
	_, sum := j.parallel(func(index int) (nodes uint64) {
		for depth := minDepth; depth <= j.size; depth += 2 {
			for i := index; i < 1<<(j.size-depth+minDepth); i += j.threads {
				nodes += build(depth).count()
			}
		}
		return nodes
	})
	checksum += sum + longLived.count()
	fmt.Println("metric time ms", time.Since(start).Seconds()*1000)
	reportPeakMemory()
}

func reportPeakMemory() {
	status, err := os.ReadFile("/proc/self/status")
	_, peak, found := strings.Cut(string(status), "VmHWM:")
	if err != nil || !found {
		fail("cannot read the peak memory")
	}
	fmt.Println("metric memory MiB", float64(number(strings.Fields(peak)[0]))/1024)
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	if err != nil {
		fail(err.Error())
	}
	return value
}

func main() {
	args := os.Args
	works := map[string]func(job){"get": get, "trees": trees, "lru": lru}
	if len(args) != 9 || works[args[2]] == nil {
		fail("this program is for wisp-bench to run")
	}
	fmt.Println("version", strings.TrimPrefix(runtime.Version(), "go"))
	budget := time.Duration(number(args[8])) * time.Millisecond
	works[args[2]](job{args[4], args[5], number(args[6]), number(args[7]), budget})
	fmt.Println("checksum", checksum)
}
