package linstorpod

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Names and ports are Piraeus's.
const (
	Namespace    = "piraeus-datastore"
	Name         = "linstor-controller"
	ClientSecret = "linstor-client-tls"

	plainPort  = 3370
	securePort = 3371
)

func podLabels() map[string]string {
	return map[string]string{"app.kubernetes.io/component": Name}
}

// Install creates the Deployment, the Service and, with TLS, the client's Secret.
func (c *Controller) Install(ctx context.Context) error {
	named := metav1.ObjectMeta{Namespace: Namespace, Name: Name}
	ports := []corev1.ServicePort{{Name: "api", Port: plainPort}}
	if c.TLS {
		ports = append(ports, corev1.ServicePort{Name: "secure-api", Port: securePort})
	}
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}},
		&corev1.Service{ObjectMeta: named, Spec: corev1.ServiceSpec{Selector: podLabels(), Ports: ports}},
		&appsv1.Deployment{ObjectMeta: named, Spec: appsv1.DeploymentSpec{
			Selector: &metav1.LabelSelector{MatchLabels: podLabels()},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: podLabels()},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: Name, Image: "registry.k8s.io/pause:3.10"}}},
			},
		}},
	} {
		if err := c.Workload.Create(ctx, object); err != nil {
			return fmt.Errorf("creating the LINSTOR controller's %T: %w", object, err)
		}
	}
	if c.TLS {
		return c.Rotate(ctx)
	}
	return nil
}
