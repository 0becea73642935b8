package linstor_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/linstor/write"
)

const (
	secret = "the-drbd-secret"
	// inUse mixes an entry of each kind, as LINSTOR does. The top two bits of the code tell which.
	inUse = `[{"ret_code":1,"message":"Done."},{"ret_code":4611686018427387905,"message":"Note."},{"ret_code":-9223372036854775807,"message":"Warning."},
{"ret_code":-4611686018373647387,"message":"Still\nin use.","cause":"\u001b[1mMounted.","details":"shared-secret ` + secret + `","error_report_ids":["5F-1"]},
{"ret_code":-4611686018373647387,"message":"Second error."}]`
)

// server keeps the requests that reach it.
type server struct {
	mu       sync.Mutex
	requests []*http.Request
}

func (s *server) seen() []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

func serve(handler http.HandlerFunc) (clients, *server) {
	GinkgoHelper()
	s := &server{}
	listener := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, req)
		s.mu.Unlock()
		handler(w, req)
	}))
	DeferCleanup(listener.Close)
	return connect(listener.URL, nil), s
}

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// over returns a client whose requests go no further than the function.
func over(transport roundTripper) clients { return connect("http://linstor.invalid", transport) }

type writer = write.Client

// clients read and write the same LINSTOR.
type clients struct {
	*linstor.Client
	*writer
}

func connect(address string, transport http.RoundTripper) clients {
	reader, readErr := linstor.New(address, transport)
	writer, writeErr := write.New(address, transport)
	if err := errors.Join(readErr, writeErr); err != nil {
		panic(err)
	}
	return clients{reader, writer}
}

type call func(context.Context, clients) error

func errorOf[T any](_ T, err error) error { return err }

// Some calls go through golinstor and some past it, so each is tried.
var reads = map[string]call{
	"Version":         func(ctx context.Context, c clients) error { return errorOf(c.Version(ctx)) },
	"ControllerProps": func(ctx context.Context, c clients) error { return errorOf(c.ControllerProps(ctx)) },
	"Nodes":           func(ctx context.Context, c clients) error { return errorOf(c.Nodes(ctx)) },
	"Pools":           func(ctx context.Context, c clients) error { return errorOf(c.Pools(ctx)) },
	"ReplicasOn":      func(ctx context.Context, c clients) error { return errorOf(c.ReplicasOn(ctx, "n1")) },
	"Definitions":     func(ctx context.Context, c clients) error { return errorOf(c.Definitions(ctx, "pvc-db")) },
	"DefinitionNames": func(ctx context.Context, c clients) error { return errorOf(c.DefinitionNames(ctx)) },
	"Groups":          func(ctx context.Context, c clients) error { return errorOf(c.Groups(ctx, "sc-db")) },
	"SnapshotsOf":     func(ctx context.Context, c clients) error { return errorOf(c.SnapshotsOf(ctx, "pvc-db")) },
	"EndShipping":     func(ctx context.Context, c clients) error { return c.EndShipping(ctx, &linstor.Definition{}) },
}

var writes = map[string]call{
	"ChangeNode": func(ctx context.Context, c clients) error {
		return c.ChangeNode(ctx, "n1", linstor.PropChange{})
	},
	"AddDisk":    func(ctx context.Context, c clients) error { return c.AddDisk(ctx, "pvc-db", "n1", "ssd") },
	"Remove":     func(ctx context.Context, c clients) error { return c.Remove(ctx, "pvc-db", "n1") },
	"RemoveDisk": func(ctx context.Context, c clients) error { return c.RemoveDisk(ctx, "pvc-db", "n1") },
	"RemoveSnapshot": func(ctx context.Context, c clients) error {
		return c.RemoveSnapshot(ctx, "pvc-db", "nightly", "n1")
	},
	"ForgetNode": func(ctx context.Context, c clients) error { return c.ForgetNode(ctx, "n1") },
}

func eachCall(do func(name string, send call)) {
	for _, calls := range []map[string]call{reads, writes} {
		for name, send := range calls {
			do(name, send)
		}
	}
}

var _ = Describe("The transport", func() {
	redirect := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, req *http.Request) { http.Redirect(w, req, "/moved", status) }
	}
	cutOff := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "[]")
	}
	const badToken = `[{"ret_code":-4611686018427387492,"message":"Invalid token."}]`

	DescribeTable("fails every call, after one request, on",
		func(ctx SpecContext, handler http.HandlerFunc, message string, failure linstor.Failure) {
			eachCall(func(name string, send call) {
				client, server := serve(handler)
				var traced []linstor.Exchange
				err := send(linstor.WithTrace(ctx, func(e linstor.Exchange) { traced = append(traced, e) }), client)

				Expect(err).To(MatchError(HaveSuffix(message)), name)
				Expect(err.Error()).NotTo(Or(ContainSubstring(secret), ContainSubstring("/v1/")), name)
				_, refused := linstor.Refusal(err)
				Expect(refused).To(Equal(failure == linstor.FailureRefused), name)
				Expect(server.seen()).To(HaveLen(1), name)
				Expect(traced).To(ConsistOf(And(HaveField("Failure", failure), HaveField("Method", server.seen()[0].Method))), name)
			})
		},
		Entry("a redirect that would turn it into a GET", redirect(http.StatusFound),
			`302 Found, a redirect to "/moved", which is not followed; give the final address`, linstor.FailureBadReply),
		Entry("a redirect that would repeat it", redirect(http.StatusPermanentRedirect), "not followed; give the final address", linstor.FailureBadReply),
		Entry("a proxy's 404", answer(404, "404 page not found"), "LINSTOR's address answered 404 Not Found", linstor.FailureBadReply),
		Entry("a proxy's 502", answer(502, "<html>"+secret+"</html>"), "LINSTOR's address answered 502 Bad Gateway", linstor.FailureBadReply),
		Entry("a 500 that names no error", answer(500, `[{"ret_code":1,"message":"Done."}]`),
			"LINSTOR's address answered 500 Internal Server Error", linstor.FailureBadReply),
		Entry("a proxy's 401", answer(401, ""), "LINSTOR's address answered 401 Unauthorized", linstor.FailureUnauthorized),
		Entry("LINSTOR's 401", answer(401, badToken), "LINSTOR answered 401 Unauthorized: Invalid token.", linstor.FailureUnauthorized),
		Entry("LINSTOR's 403", answer(403, badToken), "LINSTOR answered 403 Forbidden: Invalid token.", linstor.FailureUnauthorized),
		Entry("LINSTOR's 404", answer(404, `[{"ret_code":-4611686018427387604,"message":"Node not found."}]`),
			"LINSTOR answered 404 Not Found: Node not found.", linstor.FailureRefused),
		Entry("LINSTOR's 500, of which it gives the first error", answer(500, inUse),
			"500 Internal Server Error: Still in use. [1mMounted. (error report 5F-1)", linstor.FailureRefused),
		Entry("a reply that is cut off", http.HandlerFunc(cutOff), "reading LINSTOR's reply: unexpected EOF", linstor.FailureBadReply),
		Entry("a connection that breaks", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
			"LINSTOR is unreachable: EOF", linstor.FailureUnreachable),
	)

	DescribeTable("does not read an empty cluster, or quote the reply, from a 200 with",
		func(ctx SpecContext, body string) {
			client, _ := serve(answer(200, body))
			for name, send := range reads {
				Expect(send(ctx, client)).To(MatchError(Not(ContainSubstring(secret))), name)
			}
		},
		Entry("nothing", ""),
		Entry("a login page", "<html>"+secret+"</html>"),
		Entry("half of the JSON", `[{"name":"pvc-db","layer_object":{"drbd":{"drbd_resource_definition":{"secret":"`+secret),
		Entry("JSON of another shape", `"`+secret+`"`),
	)

	It("cuts a long refusal short, and keeps its report number", func(ctx SpecContext) {
		client, _ := serve(answer(500, `[{"ret_code":-1,"message":"`+strings.Repeat("x", 9000)+`","error_report_ids":["5F-1"]}]`))
		reason, _ := linstor.Refusal(client.Remove(ctx, "pvc-db", "n1"))
		Expect(reason).To(MatchRegexp(`Error: x{199}… \(error report 5F-1\)$`))
	})

	It("stops reading an endless reply at 64 MiB", func(ctx SpecContext) {
		client, _ := serve(func(w http.ResponseWriter, _ *http.Request) {
			spaces := []byte(strings.Repeat(" ", 1<<20))
			for err := error(nil); err == nil; {
				_, err = w.Write(spaces)
			}
		})
		Expect(client.Nodes(ctx)).Error().To(MatchError("listing nodes: LINSTOR's reply is larger than 64 MiB"))
	})

	It("gives every read a deadline of 45 seconds, and every write one of 3 minutes", func() {
		eachCall(func(name string, send call) {
			var deadline time.Time
			limit := 3 * time.Minute
			before := time.Now()
			err := send(context.Background(), over(func(req *http.Request) (*http.Response, error) {
				if deadline, _ = req.Context().Deadline(); req.Method == http.MethodGet {
					limit = 45 * time.Second
				}
				return nil, context.DeadlineExceeded
			}))
			Expect(errors.Is(err, context.DeadlineExceeded)).To(BeTrue(), name)
			Expect(deadline.Add(-limit)).To(And(BeTemporally(">=", before), BeTemporally("<=", time.Now())), name)
		})
	})

	It("gives up on a reply that never ends, once the deadline has passed", func(ctx SpecContext) {
		client, _ := serve(func(w http.ResponseWriter, req *http.Request) {
			_, _ = io.WriteString(w, "[")
			_ = http.NewResponseController(w).Flush()
			<-req.Context().Done()
		})
		var failure linstor.Failure
		brief, cancel := context.WithTimeout(linstor.WithTrace(ctx, func(e linstor.Exchange) { failure = e.Failure }), 50*time.Millisecond)
		defer cancel()

		Expect(client.Nodes(brief)).Error().To(MatchError(context.DeadlineExceeded))
		Expect(failure).To(Equal(linstor.FailureTimeout))
	})

	DescribeTable("takes neither credentials nor an address from the environment",
		func(ctx SpecContext, variables ...string) {
			file := filepath.Join(GinkgoT().TempDir(), "token")
			Expect(os.WriteFile(file, []byte("token"), 0o600)).To(Succeed())
			for _, variable := range variables {
				GinkgoT().Setenv(variable, file)
			}
			other := httptest.NewServer(answer(200, "[]"))
			DeferCleanup(other.Close)
			GinkgoT().Setenv("LS_CONTROLLERS", other.URL)

			client, server := serve(answer(401, ""))
			eachCall(func(name string, send call) { Expect(send(ctx, client)).To(MatchError(ContainSubstring("401")), name) })
			Expect(server.seen()).To(HaveEach(HaveField("Header", And(
				Not(HaveKey("Authorization")), HaveKeyWithValue("User-Agent", ConsistOf("decant")),
			))))
		},
		Entry("a password", "LS_USERNAME", "LS_PASSWORD"),
		Entry("a token", "LS_BEARER_TOKEN_FILE"),
	)

	DescribeTable("refuses the address",
		func(address string) {
			Expect(linstor.New(address, nil)).Error().To(MatchError(ContainSubstring("is not an http or https URL")))
		},
		Entry(nil, ""), Entry(nil, "linstor.invalid:3370"), Entry(nil, "linstor://linstor.invalid"), Entry(nil, "http://"), Entry(nil, "http://a b"),
	)
})
