package inspect_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	useBrowser  = flag.Bool("browser", false, "also test the page in Chromium; chromium and chromedriver must be on the PATH")
	screenshots = flag.String("screenshots", "", "with -browser, a `directory` for a picture of each test's last page")
)

// A browser is a window of headless Chromium, driven by the W3C WebDriver protocol.
type browser struct {
	t       *testing.T
	session string // its URL
}

var driverClient = &http.Client{Timeout: 2 * time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}

// startDriver runs chromedriver until the test ends, and returns its URL.
func startDriver(t *testing.T) string {
	cmd := exec.Command("chromedriver", "--port=0") // it listens on loopback only
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	started := regexp.MustCompile(`successfully on port (\d+)`)
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if m := started.FindStringSubmatch(lines.Text()); m != nil {
			return "http://127.0.0.1:" + m[1]
		}
	}
	t.Fatal("chromedriver exited without saying its port")
	return ""
}

// newBrowser opens a window whose pages are width pixels wide.
func newBrowser(t *testing.T, driver string, width int) browser {
	binary, err := exec.LookPath("chromium")
	require.NoError(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
		"--disable-background-networking", "--disable-component-update", "--disable-sync",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // or it will not start
	}
	// A window cannot be as narrow as a phone, but an emulated screen can.
	screen := details{"deviceMetrics": details{"width": width, "height": 900, "pixelRatio": 1, "touch": false, "mobile": false}}
	options := details{"binary": binary, "args": args, "mobileEmulation": screen} // the driver makes an empty profile

	var created struct{ SessionID string }
	b := browser{t, driver + "/session"}
	b.call(http.MethodPost, "", details{"capabilities": details{"alwaysMatch": details{"goog:chromeOptions": options}}}, &created)
	b.session += "/" + created.SessionID
	t.Cleanup(func() { b.call(http.MethodDelete, "", nil, nil) })
	return b
}

// call sends a command, and decodes its value into result if that is not nil.
func (b browser) call(method, command string, args details, result any) {
	b.t.Helper()
	var sent bytes.Buffer
	if args != nil {
		require.NoError(b.t, json.NewEncoder(&sent).Encode(args))
	}
	request, err := http.NewRequest(method, b.session+command, &sent)
	require.NoError(b.t, err)
	response, err := driverClient.Do(request)
	require.NoError(b.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(b.t, err)
	require.Equal(b.t, http.StatusOK, response.StatusCode, "%s %v: %.300s", command, args, answer)
	require.NoError(b.t, json.Unmarshal(answer, &struct{ Value any }{result}))
}

// run runs a test in the window.
func (b browser) run(name string, test func(*testing.T, browser)) {
	b.t.Run(name, func(t *testing.T) {
		b := browser{t, b.session}
		if *screenshots != "" {
			defer b.screenshot(filepath.Join(*screenshots, strings.ReplaceAll(t.Name(), "/", "-")+".png"))
		}
		test(t, b)
	})
}

func (b browser) screenshot(file string) {
	var png []byte
	b.call(http.MethodGet, "/screenshot", nil, &png)
	require.NoError(b.t, os.WriteFile(file, png, 0o644))
}

// open serves h on loopback until the test ends, and goes there.
func (b browser) open(h http.Handler, query string) {
	b.t.Helper()
	server := httptest.NewServer(h)
	b.t.Cleanup(server.Close)
	b.call(http.MethodPost, "/url", details{"url": server.URL + "/debug/workers" + query}, nil)
}

// eval runs the body of a JavaScript function.
func eval[T any](b browser, script string, args ...any) (result T) {
	b.t.Helper()
	b.call(http.MethodPost, "/execute/sync", details{"script": script, "args": append([]any{}, args...)}, &result)
	return result
}

// element returns the command prefix of the first element that matches a CSS selector and
// contains text.
func (b browser) element(selector, text string) string {
	b.t.Helper()
	const find = `return [...document.querySelectorAll(arguments[0])].find(e => e.textContent.includes(arguments[1]))`
	for _, id := range eval[map[string]string](b, find, selector, text) {
		return "/element/" + id
	}
	b.t.Fatalf("no %s has the text %q in:\n%s", selector, text, b.text("body"))
	return ""
}

// click clicks with the mouse, so it fails if the element is hidden or covered.
func (b browser) click(selector, text string) {
	b.t.Helper()
	b.call(http.MethodPost, b.element(selector, text)+"/click", details{}, nil)
}

// follow clicks a link.
func (b browser) follow(selector, text string) {
	b.t.Helper()
	b.navigate(func() { b.click(selector, text) })
}

// search types in the search box, and presses Enter.
func (b browser) search(text string) {
	b.t.Helper()
	const enter = "\ue007"
	box := b.element("input[type=search]", "")
	b.call(http.MethodPost, box+"/clear", details{}, nil)
	b.navigate(func() { b.call(http.MethodPost, box+"/value", details{"text": text + enter}, nil) })
}

// navigate waits for the page that act leads to, which the driver does not always do.
func (b browser) navigate(act func()) {
	b.t.Helper()
	eval[any](b, `window.left = true`)
	act()
	for deadline := time.Now().Add(time.Minute); eval[bool](b, `return !!window.left || document.readyState != "complete"`); {
		require.True(b.t, time.Now().Before(deadline), "no new page was loaded")
	}
}

// text returns the text that is rendered in the elements that match a selector.
func (b browser) text(selector string) string {
	b.t.Helper()
	return eval[string](b, `return [...document.querySelectorAll(arguments[0])].map(e => e.innerText).join("\n")`, selector)
}

// unreadable returns the text of each element that matches a selector and is hidden, or
// is cut off at the side by itself, by what it is in or by the window.
func (b browser) unreadable(selector string) []string {
	b.t.Helper()
	b.element(selector, "")
	return eval[[]string](b, `return [...document.querySelectorAll(arguments[0])].filter(e => {
		const box = e.getBoundingClientRect();
		let right = document.documentElement.clientWidth;
		for (let up = e.parentElement; up; up = up.parentElement) {
			if (getComputedStyle(up).overflowX != "visible") right = Math.min(right, up.getBoundingClientRect().right);
		}
		return !e.checkVisibility() || box.width == 0 || box.right > right + 1 || e.scrollWidth > e.clientWidth + 1;
	}).map(e => e.textContent)`, selector)
}
