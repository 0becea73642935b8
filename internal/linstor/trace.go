package linstor

import (
	"context"
	"errors"
	"net/http"
	"time"
)

// Failure is the way in which a request went wrong.
type Failure string

// The values are published in a metric's label, so they must not change.
const (
	// FailureUnreachable is a request that got no answer.
	FailureUnreachable Failure = "unreachable"
	// FailureTimeout is a request that ran into its deadline.
	FailureTimeout Failure = "timeout"
	// FailureUnauthorized is a 401 or a 403.
	FailureUnauthorized Failure = "unauthorized"
	// FailureBadReply is a redirect, an error page that is not LINSTOR's, or a reply that is cut off or too large.
	FailureBadReply Failure = "bad_reply"
	// FailureRefused is a RefusedError.
	FailureRefused Failure = "refused"
)

// Failures lists every Failure.
var Failures = []Failure{FailureUnreachable, FailureTimeout, FailureUnauthorized, FailureBadReply, FailureRefused}

// Exchange is one finished request. It names no node and no resource.
type Exchange struct {
	Method   string
	Duration time.Duration
	Failure  Failure // empty on success
}

type traceKey struct{}

// WithTrace returns a context whose requests are reported to trace, which must be safe for concurrent use.
func WithTrace(ctx context.Context, trace func(Exchange)) context.Context {
	return context.WithValue(ctx, traceKey{}, trace)
}

// report tells a request's trace how it ended. resp is nil if no answer came.
func report(req *http.Request, began time.Time, resp *http.Response, err error) {
	if trace, ok := req.Context().Value(traceKey{}).(func(Exchange)); ok {
		trace(Exchange{Method: req.Method, Duration: time.Since(began), Failure: failureOf(resp, err)})
	}
}

func failureOf(resp *http.Response, err error) Failure {
	switch _, refused := Refusal(err); {
	case err == nil:
		return ""
	case refused:
		return FailureRefused
	case errors.Is(err, context.DeadlineExceeded):
		return FailureTimeout
	case resp == nil:
		return FailureUnreachable
	case resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden:
		return FailureUnauthorized
	default:
		return FailureBadReply
	}
}
