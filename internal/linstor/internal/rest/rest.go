// Package rest sends requests to a LINSTOR controller. Only the read and write clients can import it.
package rest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	lapi "github.com/LINBIT/golinstor/client"
)

// DefinitionsPath is the route of the resource definitions.
const DefinitionsPath = "/v1/resource-definitions"

// Conn is a connection to one controller.
type Conn struct {
	API  *lapi.Client
	Base *url.URL
	http *http.Client
}

// New returns a connection to the controller at address.
func New(address string, transport http.RoundTripper) (*Conn, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("LINSTOR's address %q is not an http or https URL", address)
	}
	httpClient := &http.Client{Transport: transport}
	api, err := lapi.NewClient(
		lapi.BaseURL(base), lapi.HTTPClient(httpClient), lapi.UserAgent("decant"),
		// golinstor would log every header, and send credentials from our environment to any address.
		lapi.Log(nil), lapi.BasicAuth(&lapi.BasicAuthCfg{}), lapi.BearerToken(""),
	)
	if err != nil {
		return nil, fmt.Errorf("making a LINSTOR client: %w", err)
	}
	return &Conn{API: api, Base: base, http: httpClient}, nil
}

// Send makes the requests that golinstor cannot express.
func (c *Conn) Send(ctx context.Context, method, path string, query url.Values, body []byte) ([]byte, error) {
	address := c.Base.ResolveReference(&url.URL{Path: path, RawQuery: query.Encode()})
	req, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "decant")
	req.Header.Set("Accept", "application/json")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	reply, err := io.ReadAll(resp.Body)
	return reply, errors.Join(err, resp.Body.Close())
}

// List gets a JSON array.
func List[T any](ctx context.Context, c *Conn, path string, query url.Values) ([]T, error) {
	reply, err := c.Send(ctx, http.MethodGet, path, query, nil)
	if err != nil {
		return nil, err
	}
	var items []T
	if err := json.Unmarshal(reply, &items); err != nil {
		return nil, fmt.Errorf("the reply is not LINSTOR's: %w", err)
	}
	return items, nil
}

// Describe says what was being done, and leaves out the long URL that net/http puts in its errors.
func Describe(err error, doing string) error {
	if err == nil {
		return nil
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fmt.Errorf("%s: %w", doing, err)
}
