package inspect

import (
	"fmt"
	"net/http"

	"github.com/sexton/sexton/internal/lifecycle"
)

// maxReasons is how many reasons a probe gives.
const maxReasons = 10

// failures are the reasons why a probe fails.
type failures struct {
	reasons []string
	more    int // left out
}

func (f *failures) add(format string, args ...any) {
	if len(f.reasons) == maxReasons {
		f.more++
		return
	}
	f.reasons = append(f.reasons, lifecycle.Printable(fmt.Sprintf(format, args...)))
}

// write answers the probe, with ok as the body if there is no failure.
func (f failures) write(w http.ResponseWriter, ok string) {
	setHeaders(w, textType)
	if len(f.reasons) == 0 {
		fmt.Fprintln(w, lifecycle.Printable(ok))
		return
	}
	w.WriteHeader(http.StatusServiceUnavailable)
	for _, reason := range f.reasons {
		fmt.Fprintln(w, reason)
	}
	if f.more > 0 {
		fmt.Fprintf(w, "and %s more\n", formatInt(f.more))
	}
}
