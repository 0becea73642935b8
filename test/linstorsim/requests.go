package linstorsim

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Request is an API request, as matchers, hooks, observers and the log see it.
type Request struct {
	Method string
	Path   string
	Query  url.Values
	Body   []byte
}

// IsWrite reports whether the request asks for a change.
func (r Request) IsWrite() bool {
	return r.Method != http.MethodGet && !strings.HasSuffix(r.Path, "/query-size-info")
}

// String returns the method, the path and the query.
func (r Request) String() string {
	if len(r.Query) == 0 {
		return r.Method + " " + r.Path
	}
	return r.Method + " " + r.Path + "?" + r.Query.Encode()
}

// Matching returns a matcher for requests with this method, or any if it is empty, whose path contains pathPart.
func Matching(method, pathPart string) func(Request) bool {
	return func(r Request) bool {
		return (method == "" || r.Method == method) && strings.Contains(r.Path, pathPart)
	}
}

// FaultKind is what goes wrong with a request. Only LoseReply, Slow and Oversized let it take effect.
type FaultKind string

// The ways in which a request goes wrong.
const (
	// Refuse fails the connection.
	Refuse FaultKind = "Refuse"
	// LoseReply applies the request, then fails the connection.
	LoseReply FaultKind = "LoseReply"
	// ServerError is LINSTOR's 500 for an unhandled exception, with an error report id.
	ServerError FaultKind = "ServerError"
	// NotFound is a proxy's 404.
	NotFound FaultKind = "NotFound"
	// Unauthorized is LINSTOR's 401 for a bad token.
	Unauthorized FaultKind = "Unauthorized"
	// BadGateway is a proxy's 502, in HTML.
	BadGateway FaultKind = "BadGateway"
	// Redirect is a 302 to the same path without the query. A client that follows it is served, with GET.
	Redirect FaultKind = "Redirect"
	// EmptyLists answers 200 with [] to every write and to every read of a list.
	EmptyLists FaultKind = "EmptyLists"
	// Slow applies the request and holds the reply back for Delay. A clock with a Step method is stepped instead
	// of waited for, and the request times out at once if its deadline is nearer than Delay.
	Slow FaultKind = "Slow"
	// Oversized pads the real reply with Size bytes of leading white space.
	Oversized FaultKind = "Oversized"
)

// RequestFault makes chosen requests go wrong.
type RequestFault struct {
	Kind FaultKind
	// Match chooses the requests; nil matches all. It runs with the Server locked and must not call it.
	Match func(Request) bool
	// Skip is how many matching requests pass first.
	Skip int
	// Times is how many are hit after that. Zero means all.
	Times int
	// Delay is for Slow. Default one hour.
	Delay time.Duration
	// Size is for Oversized. Default 1 GiB, which is produced only as it is read.
	Size int64
}

// Exchange is an entry of the request log.
type Exchange struct {
	Request
	Time time.Time
	// Status is zero if the connection failed, or if the reply had to wait for a hung satellite.
	Status int
	// Fault is empty unless one was injected.
	Fault FaultKind
	// RequestBytes and ReplyBytes count the bodies.
	RequestBytes, ReplyBytes int64
}

// traffic is what the Server keeps about requests as such.
type traffic struct {
	requestFaults []*RequestFault
	hooks         []*func(Request)
	log           []Exchange
}

// InjectRequestFault adds a fault. If several match a request, the oldest applies.
func (s *Server) InjectRequestFault(fault RequestFault) (lift func()) {
	return register(s, &s.requestFaults, &fault)
}

// BeforeRequest calls hook before each request is looked at. The Server is not locked, so the hook may use it.
func (s *Server) BeforeRequest(hook func(Request)) (remove func()) {
	return register(s, &s.hooks, &hook)
}

// register never changes a list in place, because hooks are read outside the lock.
func register[T comparable](s *Server, list *[]T, item T) (remove func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	*list = append(slices.Clip(*list), item)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		*list = without(*list, item)
	}
}

// Requests returns the request log, oldest first. The slice is shared: do not write to it.
func (s *Server) Requests() []Exchange {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clip(s.log)
}

// ClearRequests empties the request log, which otherwise grows without end.
func (s *Server) ClearRequests() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log = nil
}

// takeFault returns the fault that hits a request, or the zero fault.
func (s *Server) takeFault(req Request) RequestFault {
	for _, fault := range s.requestFaults {
		if fault.Match != nil && !fault.Match(req) {
			continue
		}
		if fault.Skip > 0 {
			fault.Skip--
			continue
		}
		if fault.Times--; fault.Times == 0 {
			s.requestFaults = without(s.requestFaults, fault)
		}
		return *fault
	}
	return RequestFault{}
}
