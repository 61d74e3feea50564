package runtime

import (
	"internal/runtime/atomic"
	"unsafe"
)

var (
	lockcheckShaking bool
	lockcheckSeed    uint64

	// lockcheckVisits counts the visits to each site, by its hash. It is a fixed
	// table because the collector uses a channel while it allocates.
	lockcheckVisits [1 << 16]atomic.Uint32
)

// LockcheckStartShaking turns the delays on.
func LockcheckStartShaking(seed uint64) { lockcheckSeed, lockcheckShaking = seed, true }

// LockcheckShaking reports whether they are on.
func LockcheckShaking() bool { return lockcheckShaking }

// LockcheckMix is a hash of two numbers that is the same in every process.
func LockcheckMix(a, b uint64) uint64 {
	h := (a*0x9e3779b97f4a7c15 ^ b) * 0xbf58476d1ce4e5b9
	h = (h ^ h>>31) * 0x94d049bb133111eb
	return h ^ h>>29
}

// LockcheckHashSite hashes return addresses, wherever the program is loaded.
func LockcheckHashSite(pcs []uintptr) (h uint64) {
	for _, pc := range pcs {
		if pc != 0 {
			h = LockcheckMix(h, uint64(pc-firstmoduledata.text))
		}
	}
	return h
}

// LockcheckShake may delay its caller. A site's first visits are the likeliest to
// be delayed, so rare paths are tried and hot ones stay fast.
//
//go:noinline
func LockcheckShake() {
	gp := getg()
	if !gp.lockcheck.user || !lockcheckInUserCode(gp) {
		return
	}
	var pcs [6]uintptr
	LockcheckCallers(1, pcs[:])
	site := LockcheckHashSite(pcs[:])
	n := uint64(lockcheckVisits[site%uint64(len(lockcheckVisits))].Add(1) - 1)
	dice := LockcheckMix(LockcheckMix(lockcheckSeed, site), n)
	if dice>>32%(2*n+2) == 0 {
		LockcheckSleep(int64(dice>>1&(1<<31-1)) % 2e6)
	} else if dice&1 == 0 {
		Gosched()
	}
}

// LockcheckSleep sleeps without a timer, which it would have to allocate. In a
// bubble it only yields.
func LockcheckSleep(nanos int64) {
	if gp := getg(); gp.bubble == nil {
		noteclear(&gp.lockcheck.nap)
		notetsleepg(&gp.lockcheck.nap, nanos)
	} else {
		Gosched()
	}
}

// lockcheckShakeOperation is called before a channel operation or a go statement.
func lockcheckShakeOperation(onlyWayOut bool) {
	if gp := getg(); onlyWayOut && gp.lockcheck.Record != nil && lockcheckInUserCode(gp) {
		LockcheckHooks.Wait()
	}
	LockcheckShake()
}

// lockcheckShakeSelect is called before a select. Unless that has a default or a
// timer, each of its ways out may depend on the same goroutine.
func lockcheckShakeSelect(first *scase, count int, block bool) {
	for _, c := range unsafe.Slice(first, count) {
		block = block && (c.c == nil || c.c.timer == nil)
	}
	lockcheckShakeOperation(block)
}
