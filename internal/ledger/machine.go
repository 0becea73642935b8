package ledger

import (
	"fmt"
	"time"
)

// Annotations that decant keeps on a Machine.
const (
	// PolicyAnnotation names the policy that the Machine was last hooked under.
	PolicyAnnotation = "decant.cluster.x-k8s.io/policy"
	// UngovernedAnnotation tells the admission policy in config/admission that no policy wants hooks on the Machine.
	UngovernedAnnotation = "decant.cluster.x-k8s.io/ungoverned"
	// ProgressAnnotation holds a Progress. During a maintenance, the Node has it.
	ProgressAnnotation = "decant.cluster.x-k8s.io/progress"
)

// Progress is how far the removal of a Machine has come.
type Progress struct {
	versioned
	// Satellite is the node's LINSTOR name if it differs from the Node's. The CSINode that tells it goes with the Node.
	Satellite string `json:"satellite,omitempty"`
	// Admitted is since when the Machine holds a slot.
	Admitted time.Time `json:"admitted,omitzero"`
	// DrainReleased is when the pre-drain hook was released.
	DrainReleased time.Time `json:"drainReleased,omitzero"`
	// Offline is since when the node has shown every sign of death, and LINSTOR has been in reach.
	Offline time.Time `json:"offline,omitzero"`
	// Dead is since when the node has been dead, with no sign of life.
	Dead time.Time `json:"dead,omitzero"`
	// Doubted is since when accepted losses have waited for trouble that may pass.
	Doubted time.Time `json:"doubted,omitzero"`
}

// ReadProgress returns the progress in a Machine's annotations; the zero value if it has none or it cannot be read.
func ReadProgress(annotations map[string]string) (Progress, error) {
	raw, ok := annotations[ProgressAnnotation]
	if !ok {
		return Progress{}, nil
	}
	progress, err := decode[Progress](raw, progressFormat)
	if err != nil {
		return Progress{}, fmt.Errorf("annotation %s is %w", ProgressAnnotation, err)
	}
	return progress, nil
}

// Annotations returns the annotation that stores p.
func (p Progress) Annotations() map[string]string {
	p.Format = progressFormat
	return map[string]string{ProgressAnnotation: encode(p)}
}
