package text_test

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/text"
	"github.com/decant-project/decant/test/fuzz"
)

var _ = DescribeTable("Line",
	func(input string, limit int, want string) { Expect(text.Line(input, limit)).To(Equal(want)) },
	Entry("keeps a plain sentence", "no space left", 40, "no space left"),
	Entry("joins lines", " first\r\n\tsecond \n", 40, "first second"),
	Entry("disarms terminal escapes", "\x1b[2Jgone\a\u009b1m", 40, "[2Jgone 1m"),
	Entry("drops what turns text around or hides in it", "a\u202eb\u200bc", 40, "a b c"),
	Entry("marks bytes that are not UTF-8", "a\xffb", 40, "a\uFFFDb"),
	Entry("keeps what just fits", "größe", 5, "größe"),
	Entry("cuts by characters, and says so", "größer", 5, "größ…"),
)

var _ = DescribeTable("List",
	func(items, want string) { Expect(text.List(strings.Fields(items))).To(Equal(want)) },
	Entry("of nothing", "", ""),
	Entry("of three", "a b c", "a, b, c"),
	Entry("of more", "a b c d e", "a, b, c and 2 more"),
)

var _ = DescribeTable("Count",
	func(n int, want string) { Expect(text.Count(n, "volume")).To(Equal(want)) },
	Entry(nil, 0, "0 volumes"),
	Entry(nil, 1, "1 volume"),
	Entry(nil, 2, "2 volumes"),
)

var _ = DescribeTable("Bytes",
	func(n int, want string) { Expect(text.Bytes(int64(n))).To(Equal(want)) },
	Entry("of nothing", 0, "0 B"),
	Entry("in a whole unit", 1<<30, "1 GiB"),
	Entry("in the smaller unit where the larger would be coarse", 1536<<20, "1536 MiB"),
	Entry("rounded up, so that a need is never understated", 10<<30+1, "11 GiB"),
	Entry("beyond the largest unit", 1<<60, "1048576 TiB"),
)

func FuzzLine(f *testing.F) {
	seeds := []string{"", "plain words", "two\nlines\r\n", "\x1b]0;title\a", "größer als zwanzig Zeichen, viel größer", "a\xffb"}
	fuzz.Strings(f, seeds, func(g Gomega, input string) {
		whole := text.Line(input, len(input)+1)
		for _, limit := range []int{1, 20, len(input) + 1} {
			line := text.Line(input, limit)
			g.Expect(utf8.ValidString(line)).To(BeTrue())
			g.Expect(utf8.RuneCountInString(line)).To(BeNumerically("<=", limit))
			g.Expect(strings.IndexFunc(line, func(r rune) bool { return !unicode.IsPrint(r) })).To(Equal(-1))
			g.Expect(text.Line(line, limit)).To(Equal(line), "a second time changes nothing")
			if line != whole {
				g.Expect(line).To(HaveSuffix("…"))
				g.Expect(whole).To(HavePrefix(strings.TrimSuffix(line, "…")))
			}
		}
		visible := func(r rune) rune {
			if r == ' ' || !unicode.IsPrint(r) {
				return -1
			}
			return r
		}
		g.Expect(strings.Map(visible, whole)).To(Equal(strings.Map(visible, input)), "nothing visible is lost")
		g.Expect(text.Line(" \n"+input+"\t", len(input)+1)).To(Equal(whole))
	})
}
