package evacuation

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"

	"github.com/decant-project/decant/internal/linstor"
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
		s.busyUntil = s.busyUntil.Add(answerPatience - time.Second)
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
		observer{storage: storage}.awaitAnswer(t.Context(), "n1")
		g.Expect(time.Since(satellite.recovers)).To(Equal(answerPatience - time.Second))
	})
}
