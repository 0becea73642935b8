package budget

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// cycle is the values of one field of a schedule.
type cycle struct {
	first, length int
	names         string
	// closed says that the value after the last is the first again, as Sunday is 0 or 7.
	closed bool
}

var (
	cycles = []cycle{
		{first: 0, length: 60}, {first: 0, length: 24}, {first: 1, length: 31},
		{first: 1, length: 12, names: "jan feb mar apr may jun jul aug sep oct nov dec"},
		{first: 0, length: 7, names: "sun mon tue wed thu fri sat", closed: true},
	}
	cronRange = regexp.MustCompile(`^(\w+)(?:-(\w+)(?:/0*([1-9][0-9]?))?)?$`)
)

// unwrapped spells out what runs past the end of a field, such as fri-mon, 22-6 or Sunday as 7. The parser takes none of those.
func unwrapped(schedule string) string {
	fields := strings.Fields(strings.ToLower(schedule))
	if len(fields) != len(cycles) {
		return strings.TrimSpace(schedule)
	}
	for i, c := range cycles {
		items := strings.Split(fields[i], ",")
		for j := range items {
			items[j] = c.unwrap(items[j])
		}
		fields[i] = strings.Join(items, ",")
	}
	return strings.Join(fields, " ")
}

// unwrap leaves what it cannot read to the parser, whose error then quotes it.
func (c cycle) unwrap(item string) string {
	match := cronRange.FindStringSubmatch(item)
	if match == nil {
		return item
	}
	from, fromKnown := c.value(match[1])
	to, toKnown := c.value(cmp.Or(match[2], match[1]))
	if !fromKnown || !toKnown {
		return item
	}
	if to < from {
		to += c.length
	}
	step, _ := strconv.Atoi(cmp.Or(match[3], "1"))
	var values []string
	for value := from; value <= to; value += step {
		values = append(values, strconv.Itoa((value-c.first)%c.length+c.first))
	}
	return strings.Join(values, ",")
}

func (c cycle) value(text string) (int, bool) {
	if i := slices.Index(strings.Fields(c.names), text); i >= 0 {
		return c.first + i, true
	}
	value, err := strconv.Atoi(text)
	end := c.first + c.length
	return value, err == nil && value >= c.first && (value < end || c.closed && value == end)
}
