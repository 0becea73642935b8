package controlplane

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/test/lab/process"
)

// manageItself makes the management cluster the workload cluster too. decant's Deployment then gets a pod.
func (p *Plane) manageItself(ctx context.Context) error {
	p.Workload = p.Management
	// The lab never replaces its control-plane node, so the pod has to be on another.
	deployment := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: ManagerNamespace, Name: "decant-manager"}}
	patch := client.RawPatch(types.MergePatchType, []byte(`{"spec":{"template":{"spec":{"tolerations":null}}}}`))
	if err := p.Management.Client.Patch(ctx, deployment, patch); err != nil {
		return fmt.Errorf("keeping decant off the control plane: %w", err)
	}
	return p.startWorkloadControllers()
}

// StartManagerIn runs decant with the environment of one of its pods, and the log manager-NODE-POD.log.
func (p *Plane) StartManagerIn(pod *corev1.Pod) (*process.Process, error) {
	name := "manager-" + pod.Spec.NodeName + "-" + pod.Name
	environment := []string{
		"env", "POD_NAME=" + pod.Name, "POD_NAMESPACE=" + pod.Namespace, "POD_UID=" + string(pod.UID),
		// A manager that finds its own pod in a cluster takes that cluster's CA from a file, which the kubeconfig does not name.
		"SSL_CERT_FILE=" + p.keys.certPath,
	}
	return p.processes.Start(name, p.logPath(name), slices.Concat(environment, p.ManagerCommand())...)
}
