package cli

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/internal/text"
)

const (
	formatJSON = "json"
	formatYAML = "yaml"
)

// format is the value of --output; empty for text.
type format string

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }

func (f *format) Set(value string) error {
	if value != formatJSON && value != formatYAML {
		return errors.New("it must be json or yaml")
	}
	*f = format(value)
	return nil
}

// report is the outcome of a command. Its text and its JSON come from the same fields.
type report interface {
	render(*page)
}

func (a *app) print(r report) error {
	if a.format == "" {
		p := a.newPage()
		r.render(p)
		_, err := io.WriteString(a.Out, p.String())
		return err
	}
	encoded, err := a.encode(r)
	if err == nil {
		_, err = io.WriteString(a.stdout, encoded)
	}
	return err
}

func (a *app) encode(r report) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(escaper{to: &encoded, forYAML: a.format == formatYAML})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(r); err != nil {
		return "", fmt.Errorf("encoding the output: %w", err)
	}
	if a.format == formatJSON {
		return encoded.String(), nil
	}
	converted, err := yaml.JSONToYAML([]byte(encoded.String()))
	if err != nil {
		return "", fmt.Errorf("encoding the output: %w", err)
	}
	return string(converted), nil
}

func (a *app) newPage() *page {
	width, _ := a.TerminalSize()
	return &page{width: width, color: a.capableTerminal() && a.Getenv("NO_COLOR") == ""}
}

func (a *app) capableTerminal() bool {
	width, _ := a.TerminalSize()
	return width > 0 && a.Getenv("TERM") != "dumb"
}

// oneLine takes the control characters and line breaks out of foreign text.
func oneLine(s string) string { return text.Line(s, math.MaxInt) }

// escaper writes what cannot be printed as \uXXXX, which inside a JSON string means the same. It lets line breaks
// and tabs through, so foreign text must have lost those before. Each write must hold whole characters.
type escaper struct {
	to io.Writer
	// forYAML writes \UXXXXXXXX, since YAML takes no surrogate pairs.
	forYAML bool
}

func (e escaper) Write(data []byte) (int, error) {
	var safe strings.Builder
	for _, r := range string(data) {
		switch {
		case r == '\n' || r == '\t' || unicode.IsPrint(r):
			safe.WriteRune(r)
		case e.forYAML:
			fmt.Fprintf(&safe, `\U%08x`, r)
		default:
			for _, unit := range utf16.Encode([]rune{r}) {
				fmt.Fprintf(&safe, `\u%04x`, unit)
			}
		}
	}
	if _, err := io.WriteString(e.to, safe.String()); err != nil {
		return 0, err
	}
	return len(data), nil
}

var errDeclined = errors.New("not confirmed, so nothing was changed; --yes confirms without asking")

// confirm shows what is about to be done, and waits for a yes.
func (a *app) confirm(ctx context.Context, show func(*page), question string) error {
	if a.yes {
		return nil
	}
	width, _ := a.TerminalSize()
	p := &page{width: width}
	show(p)
	fmt.Fprintf(a.stderr, "%s\n%s [y/N] ", p, oneLine(question))

	answers := make(chan string, 1)
	go func() {
		answer, _ := bufio.NewReader(a.In).ReadString('\n') // no answer is a no
		answers <- answer
	}()
	var answer string
	select {
	case <-ctx.Done():
	case answer = <-answers:
	}
	if !a.Interactive || !strings.HasSuffix(answer, "\n") {
		fmt.Fprintln(a.stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}

// confirmIfInteractive is for a change that loses no data by itself, which a script may make unasked.
func (a *app) confirmIfInteractive(ctx context.Context, show func(*page), question string) error {
	if !a.Interactive {
		return nil
	}
	return a.confirm(ctx, show, question)
}
