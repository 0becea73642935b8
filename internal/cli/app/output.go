package app

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"

	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/internal/cli/page"
)

// The values of --output.
const (
	FormatJSON = "json"
	FormatYAML = "yaml"
)

// format is the value of --output; empty for text.
type format string

func (f *format) String() string { return string(*f) }

func (*format) Type() string { return "format" }

func (f *format) Set(value string) error {
	if value != FormatJSON && value != FormatYAML {
		return errors.New("it must be json or yaml")
	}
	*f = format(value)
	return nil
}

// report is the outcome of a command. Its text and its JSON come from the same fields.
type report interface {
	Render(*page.Page)
}

// Print writes a report as --output asks.
func (a *App) Print(r report) error {
	if a.Format == "" {
		p := a.NewPage()
		r.Render(p)
		_, err := io.WriteString(a.Out, p.String())
		return err
	}
	encoded, err := a.Encode(r)
	if err == nil {
		_, err = io.WriteString(a.Stdout, encoded)
	}
	return err
}

// Encode returns a report as JSON or YAML.
func (a *App) Encode(r report) (string, error) {
	var encoded strings.Builder
	encoder := json.NewEncoder(escaper{to: &encoded, forYAML: a.Format == FormatYAML})
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(r); err != nil {
		return "", fmt.Errorf("encoding the output: %w", err)
	}
	if a.Format == FormatJSON {
		return encoded.String(), nil
	}
	converted, err := yaml.JSONToYAML([]byte(encoded.String()))
	if err != nil {
		return "", fmt.Errorf("encoding the output: %w", err)
	}
	return string(converted), nil
}

// NewPage returns a page that fits the terminal.
func (a *App) NewPage() *page.Page {
	width, _ := a.TerminalSize()
	return &page.Page{Width: width, Color: a.CapableTerminal() && a.Getenv("NO_COLOR") == ""}
}

// CapableTerminal reports whether the output can show colours and be redrawn.
func (a *App) CapableTerminal() bool {
	width, _ := a.TerminalSize()
	return width > 0 && a.Getenv("TERM") != "dumb"
}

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

// Confirm shows what is about to be done, and waits for a yes.
func (a *App) Confirm(ctx context.Context, show func(*page.Page), question string) error {
	if a.Yes {
		return nil
	}
	width, _ := a.TerminalSize()
	p := &page.Page{Width: width}
	show(p)
	fmt.Fprintf(a.Stderr, "%s\n%s [y/N] ", p, page.OneLine(question))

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
		fmt.Fprintln(a.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errDeclined
	}
	return nil
}

// ConfirmIfInteractive is for a change that loses no data by itself, which a script may make unasked.
func (a *App) ConfirmIfInteractive(ctx context.Context, show func(*page.Page), question string) error {
	if !a.Interactive {
		return nil
	}
	return a.Confirm(ctx, show, question)
}
