package linstor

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

// Client talks to one LINSTOR controller. Nothing is cached.
type Client struct {
	api  *lapi.Client
	http *http.Client
	base *url.URL
	// hung are the satellites that no read may wait for.
	hung []string
}

// New returns a client for the controller at address. A nil transport means the default one.
func New(address string, transport http.RoundTripper) (*Client, error) {
	base, err := url.Parse(address)
	if err != nil || base.Host == "" || (base.Scheme != "http" && base.Scheme != "https") {
		return nil, fmt.Errorf("LINSTOR's address %q is not an http or https URL", address)
	}
	if transport == nil {
		transport = http.DefaultTransport
	}
	httpClient := &http.Client{Transport: strictTransport{next: transport}}
	api, err := lapi.NewClient(
		lapi.BaseURL(base), lapi.HTTPClient(httpClient), lapi.UserAgent("decant"),
		// golinstor would log every header, and send credentials from our environment to any address.
		lapi.Log(nil), lapi.BasicAuth(&lapi.BasicAuthCfg{}), lapi.BearerToken(""),
	)
	if err != nil {
		return nil, fmt.Errorf("making a LINSTOR client: %w", err)
	}
	return &Client{api: api, http: httpClient, base: base}, nil
}

// Address returns the controller's URL.
func (c *Client) Address() string { return c.base.Redacted() }

// send makes the requests that golinstor cannot express.
func (c *Client) send(ctx context.Context, method, path string, query url.Values, body []byte) ([]byte, error) {
	address := c.base.ResolveReference(&url.URL{Path: path, RawQuery: query.Encode()})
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

func list[T any](ctx context.Context, c *Client, path string, query url.Values) ([]T, error) {
	reply, err := c.send(ctx, http.MethodGet, path, query, nil)
	if err != nil {
		return nil, err
	}
	var items []T
	if err := json.Unmarshal(reply, &items); err != nil {
		return nil, fmt.Errorf("the reply is not LINSTOR's: %w", err)
	}
	return items, nil
}

// describe says what was being done, and leaves out the long URL that net/http puts in its errors.
func describe(err error, doing string) error {
	if err == nil {
		return nil
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	return fmt.Errorf("%s: %w", doing, err)
}
