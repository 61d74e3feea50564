package main

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func assertRefused(t *testing.T, r result, why string) {
	t.Helper()
	assert.Equal(t, 2, r.status)
	assert.Empty(t, r.stdout)
	assert.Regexp(t, `^lockcheck: [^\n]+\n$`, r.stderr)
	assert.Contains(t, r.stderr, why)
}

func TestBadCommandLineGetsOneLine(t *testing.T) {
	p := project{dir: t.TempDir()}
	for args, why := range map[string]string{
		"":                        "no command",
		"vet ./...":               `unknown command "vet"`,
		"-race test":              "-race (go's own flags follow the command",
		"-shake many test":        `-shake "many": want a number`,
		"test -shake 3 ./...":     "-shake goes before the word test",
		"test ./... -leaks":       "-leaks goes before the word test",
		"-shake 0 test":           "1 or more",
		"-shake 3 run .":          "with test, not run",
		"-seed 12 build":          "with test, not build",
		"-seed x1 test":           `-seed "x1"`,
		"-seed 1 -shake 2 test":   "cannot go with -shake",
		"-ignore= test":           "needs the name",
		"-ignore missing test":    "missing",
		"test -toolexec=other .":  "-toolexec",
		"run --toolexec other ./": "-toolexec",
		"run -p 1 -toolexec=x .":  "-toolexec",
	} {
		t.Run(args, func(t *testing.T) { assertRefused(t, p.lockcheck(t, strings.Fields(args)...), why) })
	}
	assertRefused(t, p.with("GOFLAGS=-toolexec=other").lockcheck(t, "test"), "GOFLAGS")
	assertRefused(t, p.with("PATH=").lockcheck(t, "test"), `"go"`)
}

func TestProgramsAndTestsKeepTheirOwnFlags(t *testing.T) {
	for _, args := range []string{"test . -seed 1", "test . -args -shake", "run . -leaks", "run -tags x -race . -toolexec=x"} {
		_, err := parseOptions(strings.Fields(args))
		assert.NoError(t, err, args)
	}
}

func TestHelp(t *testing.T) {
	for _, arg := range []string{"-h", "help"} {
		assert.Equal(t, result{stdout: usage}, project{}.lockcheck(t, arg))
	}
}

func TestUnknownGoIsRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs a shell")
	}
	p := project{dir: t.TempDir()}
	for _, version := range []string{"go1.25.4", "go1.99.0", "devel go1.99-0123abc"} {
		script := "#!/bin/sh\necho '{\"GOVERSION\": \"" + version + "\"}'\n"
		require.NoError(t, os.WriteFile(filepath.Join(p.dir, "go"), []byte(script), 0o700))
		assertRefused(t, p.with("PATH="+p.dir).lockcheck(t, "test"), version)
	}
}

func TestBadIgnoreFileGetsOneLine(t *testing.T) {
	app := newApp(t)
	app.write(t, defaultIgnoreFile, "# fine\n"+cacheLine+"\nInversoin a.b c.d\n")
	assertRefused(t, project{dir: filepath.Join(app.dir, "cache")}.lockcheck(t, "test"), `.lockcheck-ignore:3: "Inversoin"`)
}

func TestIgnoreFileIsReadAsReportsPrintIt(t *testing.T) {
	ignored, err := parseIgnored("\uFEFF# why\r\n\r\n  Reentry\ta/b.T.mu  # until v2\r\nInversion z.mu a.mu z.mu\nReentry a/b.T.mu")
	require.NoError(t, err)
	assert.Equal(t, []string{"Inversion a.mu z.mu", "Reentry a/b.T.mu"}, ignored)

	for line, why := range map[string]string{
		"Inversion":                 "names no lock",
		"inversion a.mu":            "not a kind",
		"Inversion a.mu -> b.mu":    `"->" is not the name`,
		"Inversion a.mu, b.mu":      `"a.mu," is not the name`,
		"Inversion a.\xffmu":        "is not the name",
		"\xff\xfeI\x00n\x00v\x00 x": "not a kind",
	} {
		_, err := parseIgnored("\n" + line)
		assert.ErrorContains(t, err, "2: ")
		assert.ErrorContains(t, err, why)
	}
}

func TestRepeatKeepsTheCommandLine(t *testing.T) {
	o, err := parseOptions([]string{"-shake=3", "-leaks", "-ignore", "my list", "test", "-run", "A|B's", "./..."})
	require.NoError(t, err)
	assert.Equal(t, `lockcheck -ignore 'my list' -leaks -seed 123 test -run 'A|B'\''s' ./...`, o.repeat("lockcheck", "123"))

	o = options{verb: "test"}
	for self, want := range map[string]string{
		"./bin/lockcheck":                                        "./bin/lockcheck",
		"/tmp/go-build1234/b001/exe/lockcheck":                   "go tool lockcheck",
		"/cache/0f/" + strings.Repeat("0f", 32) + "-d/lockcheck": "go tool lockcheck",
	} {
		assert.Equal(t, want+" -seed 1 test", o.repeat(self, "1"))
	}
}

func TestSuspectsOfOneSiteAreRationed(t *testing.T) {
	var lines []string
	for _, digit := range "0123456789" {
		lines = append(lines, "suspect 00000"+string(digit)+" 1"+string(digit)+" 77")
	}
	log := parseShaken(append(lines, "suspect 999999 5 78", "begin 5", "begin 6", "pass 6"))
	chosen := log.suspects.choose(false)
	assert.Len(t, chosen, testsPerSite+1)
	assert.Contains(t, chosen, "999999")
	assert.False(t, log.passed("5"))
	assert.True(t, log.passed("6"))
}
