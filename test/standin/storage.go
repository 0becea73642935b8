package standin

import (
	"errors"
	"time"

	"github.com/decant-project/decant/test/linstorsim"
)

// ErrPending is the answer of a Storage that has begun a call and not finished it. The stand-ins repeat the call until
// they get another answer. They share one turn, so waiting for a real satellite would stop the kubelets' heartbeats.
var ErrPending = errors.New("the call is under way")

const pendingPause = time.Second

// Storage is what hosts, kubelets, the attacher and the affinity controller need of LINSTOR. No method may block.
type Storage interface {
	ControllerUp() bool
	Node(name string) (linstorsim.Node, bool)
	Definition(name string) (linstorsim.Definition, bool)

	// These three are called once for each change, so they may not answer ErrPending.
	StartHost(node string) error
	StopHost(node string) error
	DestroyHost(node string) error

	Attach(resource, node string) error
	Detach(resource, node string) error
	SetInUse(resource, node string, inUse bool) error
	SetDefinitionProps(resource string, set linstorsim.Props, remove ...string) error
	SetVolumeProps(resource string, number int, set linstorsim.Props, remove ...string) error
}
