package observe

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/linstor"
	"github.com/decant-project/decant/internal/state"
)

// slowSatellite answers questions in turn, those that have been given up too. Each takes a minute until it recovers.
type slowSatellite struct {
	recovers, busyUntil time.Time
}

func (s *slowSatellite) RoundTrip(req *http.Request) (*http.Response, error) {
	if now := time.Now(); now.After(s.busyUntil) {
		s.busyUntil = now
	}
	if s.busyUntil.Before(s.recovers) {
		s.busyUntil = s.busyUntil.Add(time.Minute)
	} else {
		s.busyUntil = s.busyUntil.Add(state.AnswerTimeout - time.Second)
	}
	select {
	case <-time.After(time.Until(s.busyUntil)):
		return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("[]"))}, nil
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
}

func TestAwaitAnswerEndsWhenTheSatelliteRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := NewWithT(t)
		satellite := &slowSatellite{recovers: time.Now().Add(10 * time.Minute)}
		storage, err := linstor.New("http://linstor.example", satellite)
		g.Expect(err).NotTo(HaveOccurred())
		awaitAnswer(t.Context(), storage, "n1")
		g.Expect(time.Since(satellite.recovers)).To(Equal(state.AnswerTimeout - time.Second))
	})
}
