package connect

import (
	"regexp"
	"strings"
)

var (
	// LINSTOR quotes failed drbdsetup commands and resource files, in JSON.
	drbdSecret   = regexp.MustCompile(`(shared-secret(?:=| +)(?:\\")?)[^\s"\\;]+`)
	messageField = regexp.MustCompile(`"(?:message|cause|correction|details)"\s*:\s*"(?:[^"\\]|\\.)*"`)

	localAddress = regexp.MustCompile(`\S+:\d+->`)
	currentTime  = regexp.MustCompile(`current time \S+ is`)
	// net/http words one broken connection in several ways, by which of its goroutines noticed first.
	noticedBy = regexp.MustCompile(`readLoopPeekFailLocked: |net/http: HTTP/1\.x transport connection broken: |net/http: Transport failed to read from server: `)
)

// redact takes the token and DRBD's secrets out of text that a server has sent.
func redact(text, token string) string {
	const mark = "[redacted]"
	if token != "" {
		text = strings.ReplaceAll(text, token, mark)
	}
	return drbdSecret.ReplaceAllString(text, "${1}"+mark)
}

// redactMessages leaves the rest of a JSON reply alone, since a name in it may happen to contain the token.
func redactMessages(reply, token string) string {
	if !strings.Contains(reply, `"ret_code"`) {
		return reply
	}
	return messageField.ReplaceAllStringFunc(reply, func(field string) string { return redact(field, token) })
}

// tidyError is a network error that is fit for a status. It holds no secret, and nothing that differs from
// attempt to attempt, which would have the status rewritten after each.
type tidyError struct {
	cause error
	token string
}

func (e tidyError) Error() string {
	message := noticedBy.ReplaceAllString(localAddress.ReplaceAllString(e.cause.Error(), ""), "")
	return redact(currentTime.ReplaceAllString(message, "the current time is"), e.token)
}

func (e tidyError) Unwrap() error { return e.cause }
