package standin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// turn is one run of one or more stand-ins. It lists each kind when first asked, and only then.
type turn struct {
	now     time.Time
	changed bool
	next    time.Time

	workload    client.Client
	nodes       listing[*corev1.Node]
	pods        listing[*corev1.Pod]
	claims      listing[*corev1.PersistentVolumeClaim]
	volumes     listing[*corev1.PersistentVolume]
	attachments listing[*storagev1.VolumeAttachment]
	vms         listing[*virtv1.VirtualMachine]
	instances   listing[*virtv1.VirtualMachineInstance]
	migrations  listing[*migration]
}

func (s *StandIns) newTurn() *turn {
	c := s.opts.Workload
	return &turn{
		now:         s.opts.Clock.Now(),
		workload:    c,
		nodes:       listing[*corev1.Node]{reader: c, list: &corev1.NodeList{}},
		pods:        listing[*corev1.Pod]{reader: c, list: &corev1.PodList{}},
		claims:      listing[*corev1.PersistentVolumeClaim]{reader: c, list: &corev1.PersistentVolumeClaimList{}},
		volumes:     listing[*corev1.PersistentVolume]{reader: c, list: &corev1.PersistentVolumeList{}},
		attachments: listing[*storagev1.VolumeAttachment]{reader: c, list: &storagev1.VolumeAttachmentList{}},
		vms:         listing[*virtv1.VirtualMachine]{reader: c, list: &virtv1.VirtualMachineList{}},
		instances:   listing[*virtv1.VirtualMachineInstance]{reader: c, list: &virtv1.VirtualMachineInstanceList{}},
		migrations:  listing[*migration]{reader: c, list: &virtv1.VirtualMachineInstanceMigrationList{}},
	}
}

// due reports whether that time has come, and otherwise asks to be run then.
func (t *turn) due(at time.Time) bool {
	if at.After(t.now) {
		t.next = earliest(t.next, at)
		return false
	}
	return true
}

// wrote notes a successful write and passes its error on.
func (t *turn) wrote(err error) error {
	t.changed = t.changed || err == nil
	return err
}

// pending reports whether the storage has yet to answer, and then asks to be run again soon.
func (t *turn) pending(err error) bool {
	return errors.Is(err, ErrPending) && !t.due(t.now.Add(pendingPause))
}

// retryIfStale turns an error that only shows an outdated read, or a call under way, into a request for another turn.
func (t *turn) retryIfStale(err error) error {
	if t.pending(err) {
		return nil
	}
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		t.changed = true
		return nil
	}
	return err
}

// each visits every item, so that trouble with one does not hold up the others.
func each[T any](t *turn, items []T, visit func(T) error) error {
	var errs error
	for _, item := range items {
		if err := t.retryIfStale(visit(item)); err != nil {
			errs = errors.Join(errs, err)
		}
	}
	return errs
}

// listing is the objects of one kind, sorted by namespace and name.
type listing[T client.Object] struct {
	reader client.Reader
	list   client.ObjectList
	loaded bool
	items  []T
}

func (l *listing[T]) all(ctx context.Context) ([]T, error) {
	if l.loaded {
		return l.items, nil
	}
	if err := l.reader.List(ctx, l.list); err != nil {
		return nil, fmt.Errorf("listing %T: %w", l.list, err)
	}
	err := meta.EachListItem(l.list, func(item runtime.Object) error {
		l.items = append(l.items, item.(T))
		return nil
	})
	slices.SortFunc(l.items, func(a, b T) int { return compareKeys(a, client.ObjectKeyFromObject(b)) })
	l.loaded = true
	return l.items, err
}

// get returns the object, or nil if there is none.
func (l *listing[T]) get(ctx context.Context, namespace, name string) (T, error) {
	items, err := l.all(ctx)
	if i, found := slices.BinarySearchFunc(items, client.ObjectKey{Namespace: namespace, Name: name}, compareKeys); found {
		return items[i], err
	}
	var none T
	return none, err
}

func compareKeys[T client.Object](obj T, key client.ObjectKey) int {
	return cmp.Or(cmp.Compare(obj.GetNamespace(), key.Namespace), cmp.Compare(obj.GetName(), key.Name))
}

func withUID(obj client.Object) client.Preconditions {
	return client.Preconditions{UID: new(obj.GetUID())}
}

// earliest takes the zero time for never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}

// nextPoll returns when a loop with that period first looks at something that has been so since then.
func (s *StandIns) nextPoll(since time.Time, period time.Duration) time.Time {
	return s.start.Add(since.Sub(s.start).Truncate(period) + period)
}
