// Package conformance checks LINSTOR traffic against the server's OpenAPI description.
package conformance

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
)

// EnvVar names the file with the description, rest_v1_openapi.yaml of linstor-server.
const EnvVar = "LINSTOR_OPENAPI"

// ErrNoDescription means that EnvVar is not set. A spec should then skip.
var ErrNoDescription = errors.New(EnvVar + " is not set")

// undescribed matches the routes that the server has and its description leaves out.
var undescribed = regexp.MustCompile(`^(GET /health` +
	`|GET /v1/(nodes|resource-groups|resource-definitions)/[^/]+` +
	`|GET /v1/resource-definitions/[^/]+/resources/[^/]+` +
	`|PUT /v1/nodes/[^/]+/evict)$`)

// load reads the description once, since that takes a good part of a second.
var load = sync.OnceValues(func() (*openapi3.T, error) {
	path := os.Getenv(EnvVar)
	if path == "" {
		return nil, ErrNoDescription
	}
	doc, err := openapi3.NewLoader().LoadFromFile(path)
	if err != nil {
		return nil, fmt.Errorf("loading %s: %w", path, err)
	}
	correct(doc)
	return doc, nil
})

// correct fixes the places where the description is wrong about the real server.
func correct(doc *openapi3.T) {
	// A node's type is sent in upper case.
	if node := doc.Components.Schemas["Node"]; node != nil {
		nodeType := node.Value.Properties["type"].Value
		nodeType.Enum = append(nodeType.Enum, "SATELLITE")
	}
	for _, item := range doc.Paths.Map() {
		for _, operation := range item.Operations() {
			for _, response := range operation.Responses.Map() {
				switch media := response.Value.Content.Get("application/json"); {
				case media == nil || media.Schema == nil:
				case refersTo(media.Schema, "ApiCallRc"):
					// Return codes always come in an array.
					media.Schema = openapi3.NewArraySchema().WithItems(media.Schema.Value).NewRef()
				case refersTo(media.Schema.Value.Items, "RemoteList"), refersTo(media.Schema.Value.Items, "PassphraseStatus"):
					// The list of all remotes is one object, and so is the state of the passphrase.
					media.Schema = media.Schema.Value.Items
				}
			}
		}
	}
}

func refersTo(schema *openapi3.SchemaRef, name string) bool {
	return schema != nil && strings.HasSuffix(schema.Ref, "/"+name)
}

// Checker is a RoundTripper that notes what the description does not allow, and passes all traffic on unchanged.
// It is safe for concurrent use.
type Checker struct {
	next http.RoundTripper
	doc  *openapi3.T

	mu       sync.Mutex
	checked  int
	problems []error
}

// Wrap checks the traffic through next against the description that EnvVar names.
func Wrap(next http.RoundTripper) (*Checker, error) {
	doc, err := load()
	if err != nil {
		return nil, err
	}
	return &Checker{next: next, doc: doc}, nil
}

// Err returns all problems found so far, or nil.
func (c *Checker) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return errors.Join(c.problems...)
}

// Checked returns how many exchanges were compared with the description.
func (c *Checker) Checked() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.checked
}

// RoundTrip implements http.RoundTripper.
func (c *Checker) RoundTrip(req *http.Request) (*http.Response, error) {
	requestBody, err := drain(req.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the request: %w", err)
	}
	resp, err := c.next.RoundTrip(withBody(req, requestBody))
	if err != nil {
		return nil, err
	}
	replyBody, err := drain(resp.Body)
	if err != nil {
		return nil, fmt.Errorf("reading the reply: %w", err)
	}
	resp.Body = io.NopCloser(bytes.NewReader(replyBody))

	route, params := c.findRoute(req)
	switch {
	case route != nil:
		err = validate(withBody(req, requestBody), route, params, resp, replyBody)
	case undescribed.MatchString(req.Method + " " + req.URL.Path):
		return resp, nil
	default:
		err = errors.New("no such route")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.checked++
	if err != nil {
		c.problems = append(c.problems, fmt.Errorf("%s %s: %w", req.Method, req.URL.RequestURI(), err))
	}
	return resp, nil
}

func drain(body io.ReadCloser) ([]byte, error) {
	if body == nil {
		return nil, nil
	}
	defer body.Close()
	return io.ReadAll(body)
}

func withBody(req *http.Request, body []byte) *http.Request {
	req = req.Clone(req.Context())
	req.Body = http.NoBody
	if len(body) > 0 {
		req.Body = io.NopCloser(bytes.NewReader(body))
	}
	return req
}

// findRoute prefers the path with the fewest parameters. The routers of kin-openapi will not do: they refuse a
// description with any flaw, and requests to a host that it does not list.
func (c *Checker) findRoute(req *http.Request) (best *routers.Route, bestParams map[string]string) {
	segments := strings.Split(req.URL.Path, "/")
	for path, item := range c.doc.Paths.Map() {
		operation, params := item.GetOperation(req.Method), map[string]string{}
		matches := operation != nil && slices.EqualFunc(strings.Split(path, "/"), segments, func(want, got string) bool {
			if name, isParam := strings.CutPrefix(want, "{"); isParam {
				params[strings.TrimSuffix(name, "}")] = got
				return true
			}
			return want == got
		})
		if matches && (best == nil || len(params) < len(bestParams)) {
			best, bestParams = &routers.Route{Spec: c.doc, Path: path, PathItem: item, Method: req.Method, Operation: operation}, params
		}
	}
	return best, bestParams
}

func validate(req *http.Request, route *routers.Route, params map[string]string, resp *http.Response, replyBody []byte) error {
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true}
	request := &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route, Options: options}
	if err := openapi3filter.ValidateRequest(req.Context(), request); err != nil {
		return fmt.Errorf("request: %w", err)
	}
	reply := &openapi3filter.ResponseValidationInput{RequestValidationInput: request, Status: resp.StatusCode, Header: resp.Header, Options: options}
	if err := openapi3filter.ValidateResponse(req.Context(), reply.SetBodyBytes(replyBody)); err != nil {
		return fmt.Errorf("reply: %w", err)
	}
	return nil
}
