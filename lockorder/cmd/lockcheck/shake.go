package main

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A seed is a decimal number, read in groups of six digits from the right. The
// first group decides the random delays. Each of the others is the key of a
// suspect: a place where one test asks for a lock, which is to be delayed. So a
// seed is all that it takes to repeat a run's delays, on any machine.
const (
	seedVar = "LOCKCHECK_SEED"

	maxSuspects  = 2000 // in one run, since the seed must fit in the environment
	testsPerSite = 4    // in one run, or a site that all tests visit would slow them all
)

// shake runs the tests with delays, until they fail.
func shake(cmd *goCommand) error {
	cmd.added = append(cmd.added, "-count=1") // a cached pass says nothing of this run
	if cmd.seed != "" {
		return cmd.run(seedVar + "=" + cmd.seed)
	}
	known := suspects{}
	for run := 1; run <= cmd.shake; run++ {
		random := strconv.Itoa(100_000 + rand.IntN(900_000))
		// Two delays can cancel out, so every other run leaves some to chance.
		aimed := known.choose(run%2 == 1)
		say("run %d of %d", run, cmd.shake)
		err := cmd.run(seedVar + "=" + random + strings.Join(aimed, ""))
		log := parseShaken(cmd.work.lines(shakenFile))
		if err != nil {
			if log.started && !errors.Is(err, errInterrupted) {
				aimed = slices.DeleteFunc(aimed, func(key string) bool { return log.passed(known[key].test) })
				seed := random + strings.Join(aimed, "")
				say("run %d failed with seed %s. To repeat its delays:\n\t%s", run, seed, cmd.repeat(os.Args[0], seed))
			}
			return err
		}
		maps.Copy(known, log.suspects)
		if err := os.WriteFile(cmd.work.path(shakenFile), nil, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// A suspect is a site at which a test asks for a lock that another goroutine has
// held across a wait. Both are hashes.
type suspect struct{ test, site string }

// suspects is a set of them, by key.
type suspects map[string]suspect

// choose returns the keys for one run, sorted: all that fit, or about half.
func (s suspects) choose(half bool) []string {
	keys := slices.Collect(maps.Keys(s))
	rand.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	var chosen []string
	tests := map[string]int{}
	for _, key := range keys {
		site := s[key].site
		if len(chosen) < maxSuspects && tests[site] < testsPerSite && (!half || rand.IntN(2) == 0) {
			tests[site]++
			chosen = append(chosen, key)
		}
	}
	slices.Sort(chosen)
	return chosen
}

// A shakenLog is what the test binaries of one run wrote, as these lines:
//
//	start
//	begin TEST
//	pass TEST
//	suspect KEY TEST SITE
type shakenLog struct {
	started    bool
	unfinished map[string]int // by test: how many more began than passed
	suspects   suspects
}

func parseShaken(lines []string) shakenLog {
	log := shakenLog{unfinished: map[string]int{}, suspects: suspects{}}
	for _, line := range lines {
		switch f := strings.Fields(line); {
		case line == "start":
			log.started = true
		case len(f) == 2 && f[0] == "begin":
			log.unfinished[f[1]]++
		case len(f) == 2 && f[0] == "pass":
			log.unfinished[f[1]]--
		case len(f) == 4 && f[0] == "suspect":
			log.suspects[f[1]] = suspect{test: f[2], site: f[3]}
		}
	}
	return log
}

// passed reports whether a test's suspects had no part in a failure. Those that
// belong to no test may have.
func (l shakenLog) passed(test string) bool { return test != "0" && l.unfinished[test] <= 0 }

var (
	plainWord = regexp.MustCompile(`^[\w./=,:@+-]+$`)

	// go tool runs a tool from the build cache, or from where it has just linked it.
	builtByGo = regexp.MustCompile(`/([0-9a-f]{64}-d|b\d+/exe)/[^/]+$`)
)

// repeat returns the shell command that runs the same tests with a given seed.
// self is the name by which lockcheck was started.
func (o options) repeat(self, seed string) string {
	words := []string{self}
	if builtByGo.MatchString(filepath.ToSlash(self)) {
		words = []string{"go", "tool", "lockcheck"}
	}
	if o.ignore != "" {
		words = append(words, "-ignore", o.ignore)
	}
	if o.std {
		words = append(words, "-std")
	}
	if o.leaks {
		words = append(words, "-leaks")
	}
	words = slices.Concat(words, []string{"-seed", seed, o.verb}, o.goArgs)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = fmt.Sprintf("'%s'", strings.ReplaceAll(word, "'", `'\''`))
		}
	}
	return strings.Join(words, " ")
}
