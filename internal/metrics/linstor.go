package metrics

import (
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decant-project/decant/internal/linstor"
)

var (
	requestDuration = prometheus.NewHistogramVec(prometheus.HistogramOpts{
		Name: "decant_linstor_request_duration_seconds",
		Help: "Time that requests to LINSTOR took, the failed ones too.",
		// LINSTOR holds a create for up to 15 seconds, and a request is given up after 45.
		Buckets: []float64{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 45},
	}, []string{namespaceLabel, nameLabel, "method"})

	requestErrors = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "decant_linstor_request_errors_total",
		Help: "Requests to LINSTOR that failed, by reason.",
	}, []string{namespaceLabel, nameLabel, "reason"})
)

// Requests measures the requests of one pass to a cluster's LINSTOR. It is safe for concurrent use.
type Requests struct {
	Cluster types.NamespacedName

	asked, answered atomic.Bool
}

// Record counts one request.
func (r *Requests) Record(exchange linstor.Exchange) {
	r.answered.Store(exchange.Failure == "" || exchange.Failure == linstor.FailureRefused)
	if !r.asked.Swap(true) {
		// A counter that first appears at 1 shows no increase.
		for _, failure := range linstor.Failures {
			requestErrors.WithLabelValues(r.Cluster.Namespace, r.Cluster.Name, string(failure))
		}
	}
	requestDuration.WithLabelValues(r.Cluster.Namespace, r.Cluster.Name, exchange.Method).Observe(exchange.Duration.Seconds())
	if exchange.Failure != "" {
		requestErrors.WithLabelValues(r.Cluster.Namespace, r.Cluster.Name, string(exchange.Failure)).Inc()
	}
}

// Answered reports whether LINSTOR took the last request, if only to refuse it; nil if there was none.
func (r *Requests) Answered() *bool {
	if !r.asked.Load() {
		return nil
	}
	return new(r.answered.Load())
}
