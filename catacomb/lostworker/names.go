package lostworker

import (
	"slices"
	"strings"
	"unicode"
)

// words splits a mixed-caps name into lower-case words. There is at least one.
func words(name string) []string {
	var spaced strings.Builder
	var last rune
	for _, r := range name {
		if r == '_' || unicode.IsLower(last) && !unicode.IsLower(r) {
			spaced.WriteByte(' ')
		}
		if r != '_' {
			spaced.WriteRune(unicode.ToLower(r))
		}
		last = r
	}
	if all := strings.Fields(spaced.String()); len(all) > 0 {
		return all
	}
	return []string{""}
}

// constructorName reports whether a name promises a new worker on every call.
// It goes by whole words: WatchMachines does, Watcher and StartOnce do not.
func constructorName(name string) bool {
	all := words(name)
	if len(all) > 1 && (all[0] == "must" || all[0] == "try") {
		all = all[1:]
	}
	if hintsAtReuse(all) {
		return false
	}
	switch all[0] {
	case "new", "watch", "start", "subscribe", "spawn", "launch", "make", "create", "open":
		return true
	}
	return slices.Contains([]string{"factory", "constructor"}, all[len(all)-1])
}

func hintsAtReuse(words []string) bool {
	return containsAny(words, "or", "if", "and", "once", "shared", "cached", "owned", "managed")
}

// lookupName reports whether a name suggests finding something that exists.
func lookupName(name string) bool {
	all := words(name)
	return hintsAtReuse(all) || len(all) == 1 && containsAny(all, "get", "load", "next", "result", "value") ||
		containsAny(all, "lookup", "look", "find", "by", "current", "existing", "active", "running", "registered",
			"last", "latest", "ensure", "borrow", "acquire", "await", "wait", "peek", "cache")
}

// subjectWatcherName reports whether a name says what its watcher is of:
// getUnitWatcher does, and GetWatcher does not.
func subjectWatcherName(name string) bool {
	all := slices.DeleteFunc(words(name), func(word string) bool { return word == "get" || word == "func" })
	return len(all) > 1 && all[len(all)-1] == "watcher"
}

// watchName reports whether a constructor, by its name, makes a watcher.
func watchName(name string) bool { return containsAny(words(name), "watch", "watcher", "subscribe") }

func containsAny(words []string, wanted ...string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return slices.Contains(wanted, word) })
}

// stopName reports whether a worker's method or field, by its name, stops the
// worker or observes its end.
func stopName(name string) bool {
	all := words(name)
	switch all[0] {
	case "kill", "stop", "close", "shutdown", "shut", "cancel", "abort", "terminate",
		"destroy", "teardown", "tear", "cleanup", "quit", "halt", "unsubscribe", "unwatch", "disconnect", "dispose":
		return true
	case "wait", "fail", "dead", "dying", "done", "err": // but not WaitForSync
		return len(all) == 1
	}
	return all[len(all)-1] == "stop" // GracefulStop
}

// releaseName reports whether a worker's method, by its name, may stop the worker, or
// may act on something inside it.
func releaseName(name string) bool {
	return containsAny(words(name)[:1], "release", "detach", "finish", "end", "drain", "leave", "retire", "unregister", "deregister")
}

// fatalName reports whether a function, by its name, does not return. It is for
// calls with no body to analyse, such as those through testing.TB.
func fatalName(name string) bool {
	switch strings.ToLower(name) {
	case "failnow", "failnowf", "skip", "skipf", "skipnow", "exit", "exitf", "goexit":
		return true
	}
	first := words(name)[0]
	return strings.HasPrefix(first, "fatal") || strings.HasPrefix(first, "panic")
}

// errorTestName reports whether a predicate, by its name, is false for a nil
// error, as errors.Is and IsNotFound are.
func errorTestName(name string) bool {
	all := words(name)
	return containsAny(all[:1], "is", "as", "has") && !containsAny(all, "nil", "ok", "no", "success")
}

// successName reports whether an assertion or a checker, by its name, requires
// an error to be nil.
func successName(name string) bool {
	switch name {
	case "NoError", "NoErrorf", "NilError", "Nil", "IsNil", "ErrorIsNil":
		return true
	}
	return false
}
