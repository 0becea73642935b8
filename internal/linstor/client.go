package linstor

import (
	"net/http"

	"github.com/decant-project/decant/internal/linstor/internal/rest"
)

// Client reads from one LINSTOR controller, and caches nothing. The calls that change LINSTOR are in package write.
type Client struct {
	conn *rest.Conn
	// hung are the satellites that no read may wait for.
	hung []string
}

// New returns a client for the controller at address. A nil transport means the default one.
func New(address string, transport http.RoundTripper) (*Client, error) {
	conn, err := rest.New(address, Strict(transport))
	if err != nil {
		return nil, err
	}
	return &Client{conn: conn}, nil
}

// Address returns the controller's URL.
func (c *Client) Address() string { return c.conn.Base.Redacted() }

// Encrypted reports whether the controller is reached by HTTPS.
func (c *Client) Encrypted() bool { return c.conn.Base.Scheme == "https" }
