//go:build linux || darwin

package fleet

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf16"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// encodings returns text as different editors save it.
func encodings(text string) map[string][]byte {
	wide := func(order binary.AppendByteOrder, s string) (data []byte) {
		for _, unit := range utf16.Encode([]rune(s)) {
			data = order.AppendUint16(data, unit)
		}
		return data
	}
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	return map[string][]byte{
		"plain":            []byte(text),
		"BOM and CRLF":     []byte("\ufeff" + crlf),
		"CR":               []byte(strings.ReplaceAll(text, "\n", "\r")),
		"UTF-16LE":         wide(binary.LittleEndian, "\ufeff"+crlf),
		"UTF-16BE":         wide(binary.BigEndian, "\ufeff"+text),
		"UTF-16LE, no BOM": wide(binary.LittleEndian, text),
	}
}

func TestFleetReadsTheSameHoweverItIsWritten(t *testing.T) {
	argv := Command{"echo", "é😀", "http://a/*b*/#c", "1.10", "no"}
	want := Fleet{{"web", 3, argv}, {"db", 1, argv}}
	const flow = `[echo, é😀, "http://a/*b*/#c", 1.10, no]`
	const quoted = `["echo", "\u00e9\ud83d\ude00", "http:\/\/a/*b*/#c", 1.10, "no"]`
	for name, text := range map[string]string{
		"YAML":      "# it's\nmachines:\n- name: web # c\n  count: 3\n  command: " + flow + "\n- name: db\n  command: " + flow,
		"alias":     "machines:\n- {name: web, count: '3', command: &c " + flow + "}\n- {name: db, command: *c}",
		"merge":     "machines:\n- &web {name: web, count: 3, command: " + flow + "}\n- {name: db, <<: [{count: 1}, *web]}",
		"documents": "---\n" + want.String() + "...\n---\n# nothing\n",
		"YAML 1.2":  "# a\n\n%YAML 1.2\n---\n" + want.String(),
		"printed":   want.String(),
		"JSON":      `{"machines":[{"name":"web","count":3.0,"command":` + quoted + `},{"name":"db","command":` + quoted + `}]}`,
		"JSONC": "// it's \"a\n/* b\n c */\t{\n\t\"machines\": [ // d\n\t\t{\"name\": \"web\", \"count\": 3, /* e */ \"command\": " + quoted +
			"},\n\t\t{\"name\": \"db\", \"command\": " + quoted + ",},\n\t]\n}\n",
	} {
		for encoding, data := range encodings(text) {
			got, err := parse(data)
			require.NoError(t, err, "%s, %s", name, encoding)
			assert.Equal(t, want, got, "%s, %s", name, encoding)
		}
	}
}

func TestUnquotedWordsAreNotTakenForJSONComments(t *testing.T) {
	got, err := parse([]byte(`{"machines": [{"name": "a", "command": [ls, a#b, c//d, e/*/f/*/,` + "\n g]}]}"))
	require.NoError(t, err)
	assert.Equal(t, Command{"ls", "a#b", "c//d", "e/*/f/*/", "g"}, got[0].Command)
}

func TestWhatIsNeverClosedIsNoCommentOrString(t *testing.T) {
	got, err := parse([]byte(`{"machines": [/* a */ {"name": "a", "command": [ls, ./*.log, "\ud83d\ude00", // b` + "\n" + `/*.txt, 5" // c` + "\n]}]}"))
	require.NoError(t, err)
	assert.Equal(t, Command{"ls", "./*.log", "😀", "/*.txt", `5"`}, got[0].Command)
}

// Were each tried afresh, these would take many minutes.
func TestMarksThatAreNeverClosedAreSkippedOnce(t *testing.T) {
	for _, mark := range []string{"/*.", `\"`} {
		text := strings.Repeat(mark, 60_000)
		assert.Equal(t, text, fromJSON(text))
	}
}

func TestAnAliasedCommandIsStoredOnce(t *testing.T) {
	text := "machines:\n- {name: a, command: &c [x" + strings.Repeat(", x", 5000) + "]}\n"
	for i := range 1000 {
		text += fmt.Sprintf("- {name: a%d, command: *c}\n", i)
	}
	f, err := parse([]byte(text))
	require.NoError(t, err)
	assert.Len(t, f[1000].Command, 5001)
	assert.Same(t, &f[0].Command[0], &f[1000].Command[0])
}

func TestReadingStopsAtTheLimitOnAliases(t *testing.T) {
	_, err := parse([]byte("machines: [{name: a, command: [&x " + strings.Repeat("x", 20_000) + strings.Repeat(", *x", 1000) + ", ~]}]"))
	assert.ErrorContains(t, err, "aliases expanded", "it does not get as far as the bad item")
}

func TestBadFleetGetsAnErrorWithItsLine(t *testing.T) {
	const one = "machines:\n  - name: a\n    command: [x]\n"
	named := func(name string) string { return one + "  - command: [x]\n    name: " + name + "\n" }
	running := func(argv string) string { return one + "  - name: b\n    command: " + argv + "\n" }
	for text, want := range map[string]string{
		"":                             "line 1: the file is empty",
		"# soon\n---\n":                "line 1: the file is empty",
		"{}":                           `line 1: the key "machines" is missing`,
		"\nmachines:\n":                "line 2: machines must be a list",
		"- a":                          "line 1: expected keys and values",
		one + "  -\n":                  "line 4: expected keys and values",
		one + "extra: 1":               `line 4: unknown key "extra"`,
		one + "    Count: 1":           `line 4: unknown key "Count"`,
		one + "machines: []":           `line 4: the key "machines" is repeated`,
		one + "---\nmachines: []":      "line 4: a second document",
		one + "  - name: b":            "line 4: this machine has no command",
		one + "  - command: [x]":       "line 4: this machine has no name",
		one + "    count:":             "line 4: count is",
		one + "    count: -1":          "line 4: count is",
		one + "    count: 1.5":         "line 4: count is",
		one + "    count: 010":         "line 4: count is",
		one + "    count: 10001":       "line 4: count is",
		one + "    count: 1e30":        "line 4: count is",
		one + "    count: *c\n#\n":     "line 4: unknown anchor",
		one + "   count: 1\n#\n":       "line 4: did not find expected",
		one + "\tcount: 1\n#\n":        "line 4: found character that cannot start any token; indent with spaces",
		one + "```\n":                  "line 4: found character that cannot start any token; remove the Markdown",
		one + "# \x1b\n":               "line 4: unexpected control character",
		one + "  - &e {<<: *e}":        "line 4: this alias includes itself",
		named("a"):                     `line 5: the name "a" is repeated from line 2`,
		named("../b"):                  "line 5: the name",
		named("b@c"):                   "line 5: the name",
		named("-b"):                    "line 5: the name",
		named(`"b\n"`):                 "line 5: the name",
		named("~"):                     "line 5: the name is blank",
		named(strings.Repeat("b", 64)): "line 5: the name",
		running("sleep 5"):             "line 5: command must be a list",
		running("[]"):                  "line 5: command must be a list",
		running(`[""]`):                "line 5: the command names no program",
		running("[ls, ~]"):             "line 5: item 2 of the command is not text",
		running("[ls, !x y]"):          "line 5: item 2 of the command is not text",
		running("&c [ls, *c]"):         "line 5: item 2 of the command is not text",
		running(`[ls, "\0"]`):          "line 5: item 2 of the command has a NUL",
		running("[sleep, “5”]"):        "line 5: item 2 of the command",
		running("[sleep"):              "line 5: did not find expected",

		named("b") + "    count: 10000":                 "line 6: the fleet has more than 10000 machines",
		named("b") + "    count: 9223372036854775807":   "line 6: count is",
		named("b") + "    count: 18446744073709551617":  "line 6: count is",
		"machines:\n- &a {name: a, command: [x]}\n- *a": `line 3: the name "a" is repeated from line 2`,
		"machines:\n  - name:\u00a0a\n    command: [x]": "line 2: mapping values are not allowed in this context; replace the no-break",
		`{"machines":[{"name":null,"command":["x"]}]}`:  "line 1: the name is blank",
		"/*\n*/{\"machines\": [\n{\"title\": \"a\"}]}":  `line 3: unknown key "title"`,
	} {
		for encoding, data := range encodings(text) {
			_, err := parse(data)
			assert.ErrorContains(t, err, want, "%q, %s", text, encoding)
		}
	}

	for _, data := range [][]byte{
		[]byte(one + "# caf\xe9"),
		append(encodings(one)["UTF-16LE"], '#'),
		append(encodings(one)["UTF-16LE"], 0x00, 0xd8, '#', 0),
	} {
		_, err := parse(data)
		assert.ErrorContains(t, err, "line 4: this is not UTF-8 or UTF-16")
	}
}

func TestFleetLimits(t *testing.T) {
	f, err := parse([]byte("machines: [{name: a, count: 10000, command: [x]}, {name: b, count: 0, command: [x]}]"))
	require.NoError(t, err)
	assert.Len(t, f.Machines(), 10_000)

	_, err = Load("/dev/zero")
	assert.ErrorContains(t, err, "line 1: the file is over 1 MB")

	bomb := "machines:\n- &m0 {name: a, command: [&x " + strings.Repeat("x", 4000) + strings.Repeat(", *x", 100) + "]}\n"
	for i := range 60 {
		bomb += fmt.Sprintf("- &m%d {name: a%d, <<: [*m%d, *m%d]}\n", i+1, i, i, i)
	}
	_, err = parse([]byte(bomb))
	assert.ErrorContains(t, err, "aliases expanded")
}

func TestNumberedNamesDoNotCollide(t *testing.T) {
	f := Fleet{{"web", 11, Command{"a"}}, {"web-1", 1, Command{"b"}}, {"web1", 1, Command{"c"}}, {"web-", 1, Command{"d"}}}
	assert.Len(t, f.Machines(), 14)
}

func TestSampleFleetIsValid(t *testing.T) {
	f, err := Load("../../fleet.yaml")
	require.NoError(t, err)
	assert.Len(t, f.Machines(), 4)
}

func groups(n int) string {
	return Fleet{{"a", 1, Command{"x"}}, {"b", 1, Command{"x"}}, {"c", 1, Command{"x"}}}[:n].String()
}

func TestHalfWrittenFleetIsNotUsed(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "fleet.yaml")}
	synctest.Test(t, func(t *testing.T) {
		write := func(text string) {
			assert.NoError(t, os.WriteFile(file.Path, []byte(text), 0o600))
			assert.NoError(t, os.Chtimes(file.Path, time.Now(), time.Now()))
		}
		write("")
		go func() {
			for _, text := range []string{groups(1), groups(2), groups(3)} {
				time.Sleep(settleTime * 9 / 10)
				write(text)
			}
		}()
		f, err := file.Read(t.Context())
		require.NoError(t, err)
		assert.Len(t, f, 3)

		// A file with a modification time in the future is still read.
		write(groups(1))
		require.NoError(t, os.Chtimes(file.Path, time.Time{}, time.Now().Add(time.Hour)))
		start := time.Now()
		f, err = file.Read(t.Context())
		require.NoError(t, err)
		assert.Len(t, f, 1)
		assert.Equal(t, settleTime, time.Since(start))
	})
}

func TestWatchedFleetCannotBeAPipe(t *testing.T) {
	file := &File{Path: filepath.Join(t.TempDir(), "pipe")}
	require.NoError(t, syscall.Mkfifo(file.Path, 0o600))
	_, err := file.Read(t.Context())
	assert.ErrorContains(t, err, "not a regular file")
}

func FuzzParseFleet(f *testing.F) {
	f.Add([]byte("machines:\n- &a {name: a, count: 2, command: [x, 'y']}\n- {<<: *a, name: b}\n"))
	f.Add([]byte(`/**/{"machines": [{"name": "a", "command": ["\u00e9"]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		parsed, err := parse(data)
		if err != nil {
			require.Regexp(t, `^line [1-9]\d*: `, err.Error())
			return
		}
		again, err := parse([]byte(parsed.String()))
		require.NoError(t, err)
		require.Equal(t, parsed, again)
	})
}
