package lab

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/lab/controlplane"
	"github.com/decant-project/decant/test/lab/process"
)

// managerPods runs a decant for each running pod of its Deployment, so that a drain stops one and starts another.
type managerPods struct {
	lab     *Lab
	running map[types.UID]*process.Process
}

func (l *Lab) followManagerPods() {
	pods := &managerPods{lab: l, running: map[types.UID]*process.Process{}}
	l.poll("manager pods", pods.sync)
}

func (m *managerPods) sync(ctx context.Context) error {
	var pods corev1.PodList
	if err := m.lab.Workload.Client.List(ctx, &pods, client.InNamespace(controlplane.ManagerNamespace)); err != nil {
		return err
	}
	wanted := map[types.UID]*corev1.Pod{}
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && m.lab.standins.HostUp(pod.Spec.NodeName) {
			wanted[pod.UID] = &pod
		}
	}
	for uid, manager := range m.running {
		if wanted[uid] == nil {
			manager.Terminate()
			delete(m.running, uid)
		}
	}
	for uid, pod := range wanted {
		if m.running[uid] != nil {
			continue
		}
		manager, err := m.lab.plane.StartManagerIn(pod)
		if err != nil {
			return err
		}
		m.running[uid] = manager
		go func() {
			if err := manager.WaitForCrash(); err != nil {
				m.lab.end(err)
			}
		}()
	}
	return nil
}
