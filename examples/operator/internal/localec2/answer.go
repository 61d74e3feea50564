package localec2

import (
	"encoding/xml"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// An answer is a status and a body in XML.
type answer struct {
	status int
	body   string
}

func refusal(status int, code, message string) answer {
	return answer{status, fmt.Sprintf("<Response><Errors><Error><Code>%s</Code><Message>%s</Message></Error></Errors><RequestID>local</RequestID></Response>", code, message)}
}

func (a answer) ok() bool { return a.status == http.StatusOK }

func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(a.status)
	_, _ = io.WriteString(w, a.body) // the caller may have been killed
}

// element returns the text of the first element with a name.
func (a answer) element(name string) string {
	_, rest, _ := strings.Cut(a.body, "<"+name+">")
	text, _, _ := strings.Cut(rest, "<")
	return text
}

// without removes from a list the items that are hidden. Each has its ID in an element.
func (a answer) without(element string, hidden func(id string) bool) answer {
	const itemDepth = 3 // as in DescribeInstancesResponse, reservationSet, item
	var kept strings.Builder
	var depth, itemStart, copied int
	for d := xml.NewDecoder(strings.NewReader(a.body)); ; {
		start := int(d.InputOffset())
		token, err := d.RawToken()
		if err != nil {
			return answer{a.status, kept.String() + a.body[copied:]}
		}
		switch token.(type) {
		case xml.StartElement:
			if depth++; depth == itemDepth {
				itemStart = start
			}
		case xml.EndElement:
			if end := int(d.InputOffset()); depth == itemDepth {
				if id := (answer{body: a.body[itemStart:end]}).element(element); id != "" && hidden(id) {
					kept.WriteString(a.body[copied:itemStart])
					copied = end
				}
			}
			depth--
		}
	}
}
