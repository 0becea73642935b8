package linstor

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	lapi "github.com/LINBIT/golinstor/client"

	"github.com/decant-project/decant/internal/text"
)

const (
	readTimeout = 45 * time.Second
	// writeTimeout leaves room for a change that goes to every satellite of a volume several times over.
	writeTimeout = 3 * time.Minute
	// MaxReplyBytes is the largest reply that is taken.
	MaxReplyBytes = 64 << 20
	maxMessageLen = 200
)

// RefusedError is LINSTOR's own "no". Unlike any other error, it shows that the request arrived.
// It does not show that nothing was changed.
type RefusedError struct {
	Message string
}

func (e *RefusedError) Error() string { return e.Message }

// Refusal returns LINSTOR's reason if err is its refusal of a request.
func Refusal(err error) (string, bool) {
	if refused, ok := errors.AsType[*RefusedError](err); ok {
		return refused.Message, true
	}
	return "", false
}

type timeoutKey struct{}

// WithRequestTimeout gives each request that is made with the context this timeout, in place of the usual one.
func WithRequestTimeout(ctx context.Context, timeout time.Duration) context.Context {
	return context.WithValue(ctx, timeoutKey{}, timeout)
}

// Strict turns every reply but a 2xx into an error. golinstor would follow a redirect with a GET and call it
// success, and would drop the body of a 404 and the status of a proxy's error page. Nil means the default transport.
func Strict(next http.RoundTripper) http.RoundTripper {
	return strictTransport{next: cmp.Or(next, http.DefaultTransport)}
}

type strictTransport struct {
	next http.RoundTripper
}

func (t strictTransport) RoundTrip(req *http.Request) (_ *http.Response, err error) {
	timeout := writeTimeout
	if req.Method == http.MethodGet {
		timeout = readTimeout
	}
	if own, ok := req.Context().Value(timeoutKey{}).(time.Duration); ok {
		timeout = own
	}
	ctx, cancel := context.WithTimeout(req.Context(), timeout)
	defer cancel()

	began := time.Now()
	resp, err := t.next.RoundTrip(req.WithContext(ctx))
	defer func() { report(req, began, resp, err) }()
	if err != nil {
		return nil, fmt.Errorf("LINSTOR is unreachable: %w", err)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, MaxReplyBytes+1))
	if err = errors.Join(err, resp.Body.Close()); err != nil {
		return nil, fmt.Errorf("reading LINSTOR's reply: %w", err)
	}
	if len(body) > MaxReplyBytes {
		return nil, fmt.Errorf("LINSTOR's reply is larger than %s", text.Bytes(MaxReplyBytes))
	}
	if resp.StatusCode/100 != 2 {
		return nil, statusError(resp, body)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func statusError(resp *http.Response, body []byte) error {
	status := fmt.Sprintf("%d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
	if resp.StatusCode/100 == 3 {
		return fmt.Errorf("LINSTOR answered %s, a redirect to %q, which is not followed; give the final address",
			status, text.Line(resp.Header.Get("Location"), maxMessageLen))
	}

	var entries []lapi.ApiCallRc
	if json.Unmarshal(body, &entries) != nil || firstError(entries) == "" {
		return fmt.Errorf("LINSTOR's address answered %s", status)
	}
	message := fmt.Sprintf("LINSTOR answered %s: %s", status, firstError(entries))
	if resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden {
		return errors.New(message) // about us, not about the request
	}
	return &RefusedError{Message: message}
}

// firstError describes the first error among LINSTOR's entries, which mix successes, warnings and errors.
func firstError(entries []lapi.ApiCallRc) string {
	for _, entry := range entries {
		if isError := entry.RetCode>>62 == -1; !isError {
			continue
		}
		message := text.Line(entry.Message+" "+entry.Cause, maxMessageLen)
		if len(entry.ErrorReportIds) > 0 {
			message += " (error report " + text.Line(strings.Join(entry.ErrorReportIds, ", "), 60) + ")"
		}
		return message
	}
	return ""
}
