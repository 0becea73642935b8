// Package fuzz gives each fuzz target a quick, repeatable run inside a plain go test, which would try only the seeds.
package fuzz

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode"

	"github.com/onsi/gomega"
)

const quickRuns = 2000

// fragments are what parsers tend to trip over.
var fragments = []string{
	"", " ", "\t", "\r\n", "\x00", "\x1b[2J", "\xff", "\u00a0", "\u202e", "\uFEFF", "é", "İ", ",", "/", "@", "=", `"`, `\`,
	"-", "0", "9", "24", "1e99", "null", "true", "[]", "{}",
}

// Strings checks a property on the seeds and on seeded mutations of them, and then hands it to Go's fuzzer.
func Strings(f *testing.F, seeds []string, property func(g gomega.Gomega, input string)) {
	f.Helper()
	check := func(t testing.TB, input string) {
		property(gomega.NewGomega(func(message string, _ ...int) { t.Fatalf("input %q:\n%s", input, message) }), input)
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range quickRuns {
		check(f, mutate(random, seeds))
	}
	for _, seed := range seeds {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) { check(t, input) })
}

// mutate replaces a few short pieces of a seed with fragments, or with pieces of another.
func mutate(random *rand.Rand, seeds []string) string {
	piece := func(s string, longest int) (from, to int) {
		from = random.IntN(len(s) + 1)
		return from, min(from+random.IntN(longest+1), len(s))
	}
	input := seeds[random.IntN(len(seeds))]
	for range 1 + random.IntN(3) {
		insert := fragments[random.IntN(len(fragments))]
		if random.IntN(2) == 0 {
			other := seeds[random.IntN(len(seeds))]
			from, to := piece(other, 12)
			insert = other[from:to]
		}
		from, to := piece(input, 4)
		input = input[:from] + insert + input[to:]
	}
	return input
}

// Retyped is a value as another person might type it: with spaces around it, and its ASCII letters in the other case.
func Retyped(value string) string {
	return " \t" + strings.Map(func(r rune) rune {
		switch {
		case r > unicode.MaxASCII:
			return r
		case unicode.IsUpper(r):
			return unicode.ToLower(r)
		default:
			return unicode.ToUpper(r)
		}
	}, value) + " \r\n"
}
