package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// color is the parameter of a terminal's escape sequence.
type color string

const (
	plain  color = ""
	bold   color = "1"
	red    color = "31"
	green  color = "32"
	yellow color = "33"
	cyan   color = "36"
)

const (
	indentStep = 2
	columnGap  = 2
	// A table's names are not shortened below minNameWidth, and its last column moves to a line of its own below minTextWidth.
	minNameWidth = 14
	minTextWidth = 20
)

// page lays out text. Every word passes through oneLine, so the only control characters on it are its own.
type page struct {
	// width is 0 if lines may be of any length.
	width  int
	color  bool
	indent int
	lines  []string
}

func (p *page) String() string {
	if len(p.lines) == 0 {
		return ""
	}
	return strings.Join(p.lines, "\n") + "\n"
}

func (p *page) paint(c color, s string) string {
	if !p.color || c == plain || s == "" {
		return s
	}
	return "\x1b[" + string(c) + "m" + s + "\x1b[0m"
}

func (p *page) add(indent int, line string) {
	p.lines = append(p.lines, strings.TrimRight(strings.Repeat(" ", indent)+line, " "))
}

// gap leaves one empty line, except at the top.
func (p *page) gap() {
	if len(p.lines) > 0 && p.lines[len(p.lines)-1] != "" {
		p.lines = append(p.lines, "")
	}
}

func (p *page) indented(body func()) {
	p.indent += indentStep
	body()
	p.indent -= indentStep
}

func (p *page) line(s string) { p.labelled(plain, "", s) }

// labelled writes a label in colour and then a sentence, wrapped with a hanging indent.
func (p *page) labelled(c color, label, sentence string) {
	label = oneLine(label)
	lines := wrap(oneLine(label+" "+sentence), p.room(p.indent), p.room(p.indent+indentStep))
	if rest, whole := strings.CutPrefix(lines[0], label); whole {
		lines[0] = p.paint(c, label) + rest
	}
	p.add(p.indent, lines[0])
	for _, line := range lines[1:] {
		p.add(p.indent+indentStep, line)
	}
}

func (p *page) warnings(warnings []string) {
	for _, warning := range warnings {
		p.labelled(yellow, "Warning:", warning)
	}
}

// room is how many columns are left after an indent; 0 if there is no limit.
func (p *page) room(indent int) int {
	if p.width == 0 {
		return 0
	}
	return max(p.width-indent, 1)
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

// row is one line of a table. Its colour goes on the table's marked column.
type row struct {
	color  color
	cells  []string
	header bool
}

func header(cells ...string) []row { return []row{{cells: cells, header: true}} }

// table aligns rows. The last column is free text and wraps; the others are shortened if they must be.
func (p *page) table(marked int, rows []row) {
	last := len(rows[0].cells) - 1
	widths := make([]int, last)
	for _, r := range rows {
		for i := range r.cells {
			if r.cells[i] = oneLine(r.cells[i]); i < last {
				widths[i] = max(widths[i], length(r.cells[i]))
			}
		}
	}
	textAt := p.indent
	for _, width := range widths {
		textAt += width + columnGap
	}
	for p.width > 0 && textAt-columnGap > p.width && slices.Max(widths) > minNameWidth {
		widths[slices.Index(widths, slices.Max(widths))]--
		textAt--
	}

	for _, r := range rows {
		var line strings.Builder
		for i, width := range widths {
			cell := shorten(r.cells[i], width)
			padding := strings.Repeat(" ", width-length(cell)+columnGap)
			if i == marked {
				cell = p.paint(r.color, cell)
			}
			line.WriteString(cell + padding)
		}
		p.addRow(line.String(), r, textAt)
	}
}

func (p *page) addRow(start string, r row, textAt int) {
	sentence := r.cells[len(r.cells)-1]
	if p.width > 0 && p.width-textAt < minTextWidth {
		p.add(p.indent, start)
		if sentence != "" && !r.header {
			p.indented(func() { p.line(sentence) })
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

// progress draws a bar, as wide as the figures after it allow.
func (p *page) progress(c color, fraction float64, figures string) {
	const narrowest, widest = 10, 30
	figures = oneLine(figures)
	width := widest
	if p.width > 0 {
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

// size gives about three digits. text.Bytes is too coarse for progress.
func size(bytes int64) string {
	value, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for value >= 1024 && len(units) > 1 {
		value, units = value/1024, units[1:]
	}
	if value >= 100 {
		return fmt.Sprintf("%.0f %s", value, units[0])
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + units[0]
}
