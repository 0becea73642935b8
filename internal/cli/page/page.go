// Package page lays out text for a terminal.
package page

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/decant-project/decant/internal/text"
)

// Color is the parameter of a terminal's escape sequence.
type Color string

// The colours.
const (
	Plain  Color = ""
	Bold   Color = "1"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

const (
	indentStep = 2
	columnGap  = 2
	// A table's names are not shortened below minNameWidth, and its last column moves to a line of its own below minTextWidth.
	minNameWidth = 14
	minTextWidth = 20
)

// Page lays out text. Every word passes through OneLine, so the only control characters on it are its own.
type Page struct {
	// Width is 0 if lines may be of any length.
	Width  int
	Color  bool
	indent int
	Lines  []string
}

func (p *Page) String() string {
	if len(p.Lines) == 0 {
		return ""
	}
	return strings.Join(p.Lines, "\n") + "\n"
}

func (p *Page) paint(c Color, s string) string {
	if !p.Color || c == Plain || s == "" {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}

func (p *Page) add(indent int, line string) {
	p.Lines = append(p.Lines, strings.TrimRight(strings.Repeat(" ", indent)+line, " "))
}

// Gap leaves one empty line, except at the top.
func (p *Page) Gap() {
	if len(p.Lines) > 0 && p.Lines[len(p.Lines)-1] != "" {
		p.Lines = append(p.Lines, "")
	}
}

// Indented writes the body one step further in.
func (p *Page) Indented(body func()) {
	p.indent += indentStep
	body()
	p.indent -= indentStep
}

// Line writes a sentence.
func (p *Page) Line(s string) { p.Labelled(Plain, "", s) }

// Labelled writes a label in colour and then a sentence, wrapped with a hanging indent.
func (p *Page) Labelled(c Color, label, sentence string) {
	label = OneLine(label)
	lines := wrap(OneLine(label+" "+sentence), p.room(p.indent), p.room(p.indent+indentStep))
	if rest, whole := strings.CutPrefix(lines[0], label); whole {
		lines[0] = p.paint(c, label) + rest
	}
	p.add(p.indent, lines[0])
	for _, line := range lines[1:] {
		p.add(p.indent+indentStep, line)
	}
}

// Warnings writes one line for each.
func (p *Page) Warnings(warnings []string) {
	for _, warning := range warnings {
		p.Labelled(Yellow, "Warning:", warning)
	}
}

// room is how many columns are left after an indent; 0 if there is no limit.
func (p *Page) room(indent int) int {
	if p.Width == 0 {
		return 0
	}
	return max(p.Width-indent, 1)
}

// wrap breaks between words only, so that a name or an annotation can be copied whole.
func wrap(s string, first, others int) []string {
	if first == 0 {
		return []string{s}
	}
	lines, limit := []string{""}, first
	for word := range strings.FieldsSeq(s) {
		switch last := &lines[len(lines)-1]; {
		case *last == "":
			*last = word
		case length(*last)+1+length(word) <= limit:
			*last += " " + word
		default:
			lines, limit = append(lines, word), others
		}
	}
	return lines
}

func length(s string) int { return utf8.RuneCountInString(s) }

// Row is one line of a table. Its colour goes on the table's marked column.
type Row struct {
	Color  Color
	Cells  []string
	header bool
}

// Header returns the first row of a table.
func Header(cells ...string) []Row { return []Row{{Cells: cells, header: true}} }

// Table aligns rows. The last column is free text and wraps; the others are shortened if they must be.
func (p *Page) Table(marked int, rows []Row) {
	last := len(rows[0].Cells) - 1
	widths := make([]int, last)
	for _, r := range rows {
		for i := range r.Cells {
			if r.Cells[i] = OneLine(r.Cells[i]); i < last {
				widths[i] = max(widths[i], length(r.Cells[i]))
			}
		}
	}
	textAt := p.indent
	for _, width := range widths {
		textAt += width + columnGap
	}
	for p.Width > 0 && textAt-columnGap > p.Width && slices.Max(widths) > minNameWidth {
		widths[slices.Index(widths, slices.Max(widths))]--
		textAt--
	}

	for _, r := range rows {
		var line strings.Builder
		for i, width := range widths {
			cell := shorten(r.Cells[i], width)
			padding := strings.Repeat(" ", width-length(cell)+columnGap)
			if i == marked {
				cell = p.paint(r.Color, cell)
			}
			line.WriteString(cell + padding)
		}
		p.addRow(line.String(), r, textAt)
	}
}

func (p *Page) addRow(start string, r Row, textAt int) {
	sentence := r.Cells[len(r.Cells)-1]
	if p.Width > 0 && p.Width-textAt < minTextWidth {
		p.add(p.indent, start)
		if sentence != "" && !r.header {
			p.Indented(func() { p.Line(sentence) })
		}
		return
	}
	lines := wrap(sentence, p.room(textAt), p.room(textAt))
	p.add(p.indent, start+lines[0])
	for _, line := range lines[1:] {
		p.add(textAt, line)
	}
}

// shorten cuts out the middle, since generated names differ at their ends.
func shorten(s string, width int) string {
	runes := []rune(s)
	if len(runes) <= width {
		return s
	}
	head := (width - 1) / 2
	return string(runes[:head]) + "…" + string(runes[len(runes)-(width-1-head):])
}

// Progress draws a bar, as wide as the figures after it allow.
func (p *Page) Progress(c Color, fraction float64, figures string) {
	const narrowest, widest = 10, 30
	figures = OneLine(figures)
	width := widest
	if p.Width > 0 {
		// In steps, so that the bar keeps its width while the figures change.
		width = min(max((p.room(p.indent)-length("[] ")-length(figures))/narrowest*narrowest, narrowest), widest)
	}
	filled := int(min(max(fraction, 0), 1) * float64(width))
	after := p.indent + width + length("[] ")
	lines := wrap(figures, p.room(after), p.room(after))
	p.add(p.indent, "["+p.paint(c, strings.Repeat("#", filled))+strings.Repeat("-", width-filled)+"] "+lines[0])
	for _, line := range lines[1:] {
		p.add(after, line)
	}
}

// Size gives about three digits. text.Bytes is too coarse for progress.
func Size(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	if value >= 100 {
		return fmt.Sprintf("%.0f %s", value, units[0])
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + units[0]
}

// OneLine takes the control characters and line breaks out of foreign text.
func OneLine(s string) string { return text.Line(s, math.MaxInt) }
