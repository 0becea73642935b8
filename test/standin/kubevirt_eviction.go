package standin

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// AdmitEviction is KubeVirt's eviction webhook. It returns the refusal, if there is one. Granting the eviction of a
// launcher pod shuts its VM down.
func (s *StandIns) AdmitEviction(ctx context.Context, pod *corev1.Pod, dryRun bool) error {
	if pod.Labels[virtv1.AppLabel] != launcherApp || hasEnded(pod) {
		return nil
	}
	c, key := s.opts.Workload, client.ObjectKey{Namespace: pod.Namespace, Name: pod.Annotations[virtv1.DomainAnnotation]}
	var vmi virtv1.VirtualMachineInstance
	if err := c.Get(ctx, key, &vmi); err != nil || vmi.Status.NodeName != pod.Spec.NodeName || vmi.DeletionTimestamp != nil {
		return client.IgnoreNotFound(err)
	}
	refuse := func(format string) error { return apierrors.NewTooManyRequests(fmt.Sprintf(format, key), 0) }
	switch strategy, err := evictionStrategyOf(ctx, c, &vmi); {
	case err != nil:
		return err
	case strategy == virtv1.EvictionStrategyNone, strategy == virtv1.EvictionStrategyLiveMigrateIfPossible && !isMigratable(&vmi):
		return nil
	case strategy == virtv1.EvictionStrategyLiveMigrate && !isMigratable(&vmi):
		return refuse("VMI %s is configured with an eviction strategy but is not live-migratable")
	case vmi.Status.EvacuationNodeName != "":
		return refuse("Evacuation in progress: VMI %q is still on its node")
	}
	if !dryRun {
		vmi.Status.EvacuationNodeName = vmi.Status.NodeName
		if err := c.Status().Update(ctx, &vmi); err != nil {
			return err
		}
	}
	return refuse("Eviction triggered evacuation of VMI %q")
}
