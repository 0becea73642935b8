// Package text shapes the sentences that go into status and events.
package text

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Line makes foreign text safe to show: one line, no control characters, at most limit characters.
func Line(s string, limit int) string {
	printable := strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, s)
	runes := []rune(strings.Join(strings.Fields(printable), " "))
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}

// True reads a switch as people type it. Whatever is not plainly true is false.
func True(value string) bool {
	return slices.Contains([]string{"true", "yes", "on", "1"}, strings.ToLower(strings.TrimSpace(value)))
}

// List joins the first few items and counts the rest.
func List(items []string) string {
	const shown = 3
	if len(items) <= shown {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
}

// Count gives "1 volume" or "2 volumes".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Bytes rounds a size up to a whole number of a binary unit, so that a message does not change with every write.
func Bytes(n int64) string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && (n >= 10<<10 || n >= 1<<10 && n%(1<<10) == 0) {
		n, units = (n+1<<10-1)>>10, units[1:]
	}
	return fmt.Sprintf("%d %s", n, units[0])
}
