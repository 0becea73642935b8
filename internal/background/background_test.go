package background_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/background"
)

// held answers when it is closed.
type held chan struct{}

func (h held) RoundTrip(req *http.Request) (*http.Response, error) {
	select {
	case <-h:
		return nil, errors.New("answered")
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func send(ctx context.Context, transport http.RoundTripper, method string) error {
	_, err := transport.RoundTrip(httptest.NewRequestWithContext(ctx, method, "/", nil)) //nolint:bodyclose // There is never a reply.
	return err
}

var _ = Describe("Work of a pass", func() {
	var jobs *background.Jobs
	BeforeEach(func() { jobs = &background.Jobs{} })

	It("leaves no job if it ends at once", func(ctx SpecContext) {
		pass := jobs.Begin("a")
		finished, err := pass.Do(ctx, "db", background.Job{}, func(context.Context) error { return errors.New("refused") })
		Expect(err).To(MatchError("refused"))
		Expect(finished).To(BeTrue())
		Expect(pass.Running()).To(BeEmpty())
	})

	It("outlives the pass with a slow write, and goes on only once the pass is over", func(spec SpecContext) {
		ctx, cancel := context.WithCancel(spec)
		pass, answer, outcome := jobs.Begin("a"), make(held), make(chan error, 1)
		finished, err := pass.Do(ctx, "db", background.Job{}, func(ctx context.Context) error {
			outcome <- errors.Join(send(ctx, pass.Transport(answer), http.MethodPost), ctx.Err())
			return nil
		})
		Expect(err).NotTo(HaveOccurred())
		Expect(finished).To(BeFalse())
		Expect(jobs.Begin("a").Running()).To(HaveKey("db"))
		Expect(jobs.Begin("b").Running()).To(BeEmpty())

		cancel()
		close(answer)
		Consistently(outcome).ShouldNot(Receive())
		pass.End()
		Eventually(spec, outcome).Should(Receive(MatchError("answered")))
		Eventually(spec, pass.Running).Should(BeEmpty())
	})

	It("is waited for during a slow read, and ends with the pass's context", func(spec SpecContext) {
		ctx, cancel := context.WithTimeout(spec, background.Timeout*3/2)
		defer cancel()
		pass := jobs.Begin("a")
		finished, err := pass.Do(ctx, "db", background.Job{}, func(ctx context.Context) error {
			return send(ctx, pass.Transport(make(held)), http.MethodGet)
		})
		Expect(err).To(MatchError(context.Canceled))
		Expect(finished).To(BeTrue())
	})
})
