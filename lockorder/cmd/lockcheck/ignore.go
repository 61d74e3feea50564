package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

const defaultIgnoreFile = ".lockcheck-ignore"

// reportKinds are the kinds of report that lockcheck makes.
var reportKinds = []string{"Inversion", "Reentry", "LongWait", "Stuck", "Deadlock"}

// loadIgnored reads the named ignore file, or else the one in root if it exists.
func loadIgnored(file, root string) ([]string, error) {
	optional := file == ""
	if optional {
		file = filepath.Join(root, defaultIgnoreFile)
	}
	data, err := os.ReadFile(file)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the ignore file: %w", err)
	}
	ignored, err := parseIgnored(string(data))
	if err != nil {
		return nil, fmt.Errorf("%s:%w", file, err)
	}
	return ignored, nil
}

// parseIgnored returns the lines of an ignore file as reports print them,
// sorted, so that only a change of meaning changes the result.
func parseIgnored(text string) ([]string, error) {
	var ignored []string
	for i, line := range strings.Split(strings.TrimPrefix(text, "\uFEFF"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.Fields(line)
		if len(words) == 0 {
			continue
		}
		kind, names := words[0], words[1:]
		if err := checkIgnored(kind, names); err != nil {
			return nil, fmt.Errorf("%d: %w; copy the line that is printed under the report", i+1, err)
		}
		slices.Sort(names)
		ignored = append(ignored, kind+" "+strings.Join(slices.Compact(names), " "))
	}
	slices.Sort(ignored)
	return slices.Compact(ignored), nil
}

func checkIgnored(kind string, names []string) error {
	if !slices.Contains(reportKinds, kind) {
		return fmt.Errorf("%q is not a kind of report (%s)", kind, strings.Join(reportKinds, ", "))
	}
	if len(names) == 0 {
		return fmt.Errorf("%s names no lock", kind)
	}
	foreign := func(r rune) bool {
		return r == utf8.RuneError || !unicode.IsGraphic(r) || strings.ContainsRune(`,;\'"`, r)
	}
	for _, name := range names {
		if !strings.Contains(name, ".") || strings.ContainsFunc(name, foreign) {
			return fmt.Errorf("%q is not the name of a lock", name)
		}
	}
	return nil
}
