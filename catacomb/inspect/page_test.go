package inspect_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sexton/sexton/catacomb/inspect"
)

func TestTextStaysTextInEveryFormat(t *testing.T) {
	const odd = "<i>\"];x[\\N&amp;\x1b[2J\r\u202e\xff\\"
	w := report{
		Name: odd, State: odd, Status: odd, Error: odd + "\n\n" + odd, Inputs: []string{odd, odd + "2"},
		Details: details{odd: odd, "list": []string{odd}, "wild": []any{odd}, "noAnswer": odd},
	}
	root := fixed{Name: odd, State: "dying", Since: ago(time.Hour), Children: []report{w}}
	h := inspect.Handler(root)
	path := "?path=" + url.QueryEscape(odd+"/"+odd)
	for _, query := range []string{"", path, "?q=" + url.QueryEscape("<i>\""), "?like=all"} {
		page := body(t, h, query)
		assert.NotContains(t, page, "<i>", query)
		assert.Contains(t, page, "&lt;i&gt;", query)
	}
	for _, text := range []string{
		body(t, h, "?format=text"), body(t, h, "?format=dot"), body(t, h, ""),
		get(h, path+"x").Body.String(), get(inspect.Live(root, time.Second), "").Body.String(),
	} {
		assert.NotRegexp(t, "[\x1b\r\u202e\ufffd]", text)
	}

	outsideQuotes := regexp.MustCompile(`"(\\.|[^"\\])*"`).ReplaceAllString(body(t, h, "?format=dot"), "")
	assert.NotRegexp(t, `["<&\\]|x\[`, outsideQuotes)
	assert.Contains(t, body(t, h, "?format=dot"), `\\N&amp;amp;`)
}

func TestJSONEscapesWhatDrivesATerminalAndLosesNothing(t *testing.T) {
	const status = "é\x1b\x7f\u009b2J\u202e\U000e0001墓"
	h := inspect.Handler(fixed{Name: "app", Status: status})
	assert.Contains(t, body(t, h, "?format=json"), `"é\u001b\u007f\u009b2J\u202e\udb40\udc01墓"`)
	assert.Equal(t, status, decode(t, h, "").Status)
}

func TestDotHasOwnersInputsAndAbsentInputs(t *testing.T) {
	dot := body(t, inspect.Handler(app(running("db"), report{Name: "api", State: "waiting", Inputs: []string{"db", "vault"}})), "?format=dot")
	for _, line := range []string{`n1 [label="db\nrunning"`, "n0 -> n1 [style=dotted", "n1 -> n2;", `m1 [label="vault\nnot installed"`, "m1 -> n2;"} {
		assert.Contains(t, dot, line)
	}
}

func TestWideTreeIsShortAndEveryWorkerIsALinkAway(t *testing.T) {
	var members []report
	for i := range 250 {
		members = append(members, running(fmt.Sprint("m", i)))
	}
	members[200].State = "failed"
	h := inspect.Handler(app(running("set", members...)))

	tree := section(t, body(t, h, ""), "workers")
	assert.Contains(t, tree, ">m200<")
	assert.Less(t, strings.Count(tree, `class="row"`), 10)

	seen := make(map[string]bool)
	for query := follow(t, tree, "249 more: 249 running"); ; {
		page := section(t, body(t, h, query), "workers")
		for _, name := range regexp.MustCompile(`>m\d+<`).FindAllString(page, -1) {
			seen[name] = true
		}
		if !strings.Contains(page, `rel="next"`) {
			break
		}
		query = follow(t, page, "next")
	}
	assert.Len(t, seen, 250)
	assert.Contains(t, body(t, h, "?path=app/set&page=99"), "201–250 of 250")
}

func TestTenThousandWorkersMakeASmallPage(t *testing.T) {
	var grow func(name string, depth int) report
	grow = func(name string, depth int) report {
		r := running(name)
		for i := 0; depth > 0 && i < 10; i++ {
			r.Children = append(r.Children, grow(name+strconv.Itoa(i), depth-1))
		}
		return r
	}
	root := grow("w", 4)
	root.Children[9].Children[9].Children[9].Children[9].State = "failed"

	page := body(t, inspect.Handler(fixed(root)), "")
	assert.Contains(t, page, "11,111 workers")
	assert.Contains(t, section(t, page, "workers"), ">w9999<", "the troubled branch gets its rows first")
	assert.Less(t, len(page), 300_000)
}

func TestDeepChainGrowsNoOutputByItsSquare(t *testing.T) {
	chain := report{Name: "bottom", State: "failed", Error: "boom"}
	for range 1000 {
		chain = running("link", chain)
	}
	h := inspect.Handler(fixed(chain))
	for _, format := range allFormats {
		text := body(t, h, "?format="+format)
		assert.Contains(t, text, "bottom", format)
		assert.Less(t, len(text), 200_000, format)
	}
	assert.Contains(t, section(t, body(t, h, follow(t, body(t, h, ""), "/bottom")), "worker"), "boom")
}

type box struct {
	tone, name, state string
	x, y, width       int
}

var boxPattern = regexp.MustCompile(`<g class="box ([^"]*)" transform="translate\((\S+) (\S+)\)">.*<rect width="(\d+)".*<text [^>]*>(.*)</text><text [^>]*>(.*)</text>`)

func boxes(t *testing.T, page string) map[string]box {
	found := make(map[string]box)
	for _, m := range boxPattern.FindAllStringSubmatch(section(t, page, "graphs"), -1) {
		b := box{tone: m[1], name: m[5], state: m[6]}
		_, err := fmt.Sscan(strings.Join(m[2:5], " "), &b.x, &b.y, &b.width)
		require.NoError(t, err)
		found[b.name] = b
	}
	return found
}

func node(name, state string, inputs ...string) report {
	return report{Name: name, State: state, Inputs: inputs}
}

func TestGraphIsColouredByState(t *testing.T) {
	tones := make(map[string]string)
	for name, b := range boxes(t, body(t, inspect.Handler(app(
		node("config", "running"), node("cloud", "backing off", "config"), node("schema", "failed", "config"),
		node("leader", "starting"), node("machines", "waiting", "cloud"), node("backup", "waiting", "vault"),
	)), "")) {
		tones[name] = b.tone
	}
	assert.Equal(t, map[string]string{
		"config": "ok", "cloud": "warning", "schema": "critical", "leader": "notice",
		"machines": "idle", "backup": "critical", "vault": "absent critical",
	}, tones)
}

func TestBoxOfAWorkerThatIsBrieflyUpSaysThatItRestarts(t *testing.T) {
	w := report{Name: "w", State: "running", Inputs: []string{"db"}, Details: crashLoop(ago(time.Hour))}
	assert.Equal(t, "restarting", boxes(t, body(t, inspect.Handler(app(running("db"), w)), ""))["w"].state)
}

func TestWideGraphCollapsesSimilarWorkers(t *testing.T) {
	all := []report{node("api", "running")}
	for i := range 500 {
		all = append(all, node(fmt.Sprint("c", i), "running", "api"))
	}
	all[300].State = "failed"
	got := boxes(t, body(t, inspect.Handler(app(all...)), ""))
	assert.Len(t, got, 3)
	assert.Equal(t, "499 running", got["c0 …"].state)
	assert.Equal(t, "failed", got["c299"].state)
}

func TestLongGraphShowsWhatIsNearAProblemOrTheChosenWorker(t *testing.T) {
	all := []report{node("s0", "running")}
	for i := 1; i < 500; i++ {
		all = append(all, node(fmt.Sprint("s", i), "running", fmt.Sprint("s", i-1)))
	}
	all[300].State = "failed"
	h := inspect.Handler(app(all...))
	for query, want := range map[string][]string{"": {"s299", "s300", "s301"}, "?path=app/s40": {"s39", "s40", "s41"}} {
		page := body(t, h, query)
		assert.Contains(t, page, "7 of 500")
		for _, name := range want {
			assert.Contains(t, boxes(t, page), name)
		}
	}
}

var seeds = flag.Uint64("seeds", 8, "how many random graphs to draw")

func TestRandomGraphsAreDrawnWithoutOverlap(t *testing.T) {
	states := []string{"running", "running", "waiting", "failed", "stopping"}
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(seed, 0))
		size, cyclic := 2+random.IntN(80), seed%3 == 0
		all := []report{node("m0", "running")}
		for i := 1; i < size; i++ {
			r := node(fmt.Sprint("m", i), states[random.IntN(len(states))])
			for range 1 + random.IntN(3) {
				among := i
				if cyclic {
					among = size + 2 // and some that are absent
				}
				r.Inputs = append(r.Inputs, fmt.Sprint("m", random.IntN(among)))
			}
			all = append(all, r)
		}

		page := body(t, inspect.Handler(app(all...)), "")
		var width, height int
		_, err := fmt.Sscanf(regexp.MustCompile(`graph"><svg (.*)`).FindStringSubmatch(page)[1], `width="%d" height="%d"`, &width, &height)
		require.NoError(t, err)
		drawn := boxes(t, page)
		require.NotEmpty(t, drawn)
		for _, a := range drawn {
			require.True(t, a.x >= 0 && a.y >= 0 && a.x+a.width <= width && a.y+38 <= height, "seed %d: %v is outside", seed, a)
			for _, b := range drawn {
				if a != b && a.x <= b.x && b.x < a.x+a.width && a.y <= b.y && b.y < a.y+38 {
					t.Fatalf("seed %d: %v overlaps %v", seed, a, b)
				}
			}
		}
		if !cyclic && size <= 40 {
			require.Len(t, drawn, size)
			for _, r := range all {
				for _, input := range r.Inputs {
					require.Less(t, drawn[input].x, drawn[r.Name].x, "seed %d", seed)
				}
			}
		}
	}
}

func TestWordKeepsItsJoinersInEveryFormat(t *testing.T) {
	h := inspect.Handler(app(report{Name: persian, State: "failed", Error: persian}))
	for _, format := range []string{"html", "text", "dot"} {
		assert.Contains(t, body(t, h, "?format="+format), persian, format)
		assert.NotContains(t, body(t, h, "?format="+format), `\u200c`, format)
	}
	assert.Equal(t, persian, decode(t, h, "").Children[0].Name)
}

func TestLongNameIsWholeOnItsOwnPage(t *testing.T) {
	name := longName("production")
	assert.Contains(t, section(t, body(t, inspect.Handler(app(running(name))), "?path=app/"+name), "worker"), "<dd>"+name+"<")
	assert.Contains(t, section(t, body(t, inspect.Handler(fixed{Name: name}), ""), "worker"), name)
}

func TestChainWithAProblemAtEachLevelHasBoundedPaths(t *testing.T) {
	chain := report{Name: "bottom", State: "failed", Error: "boom"}
	for range 2000 {
		chain = report{Name: "link", State: "backing off", Children: []report{chain}}
	}
	h := inspect.Handler(fixed(chain))
	problems := inspect.Problems(fixed(chain))
	require.Len(t, problems, 2001)
	for _, p := range problems {
		require.LessOrEqual(t, len(p.Path), 1024)
	}
	for _, path := range []string{problems[0].Path, strings.Repeat("link/", 2000) + "bottom"} {
		assert.Equal(t, "bottom", decode(t, h, "&path="+url.QueryEscape(path)).Name)
	}
}
