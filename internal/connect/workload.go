package connect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// workload is the API server of a workload cluster.
type workload struct {
	config *rest.Config
	server *url.URL
	reader client.Reader
	// upgrades speaks only HTTP/1.1, since HTTP/2 cannot switch protocols.
	upgrades http.RoundTripper
}

func newWorkload(config *rest.Config) (*workload, error) {
	if config == nil {
		return nil, errors.New("reaching this LINSTOR takes access to the workload cluster")
	}
	// The kinds are known, which saves a discovery.
	kinds := meta.NewDefaultRESTMapper(nil)
	for _, kind := range []string{"Service", "Pod", "Secret", "ConfigMap"} {
		kinds.Add(corev1.SchemeGroupVersion.WithKind(kind), meta.RESTScopeNamespace)
	}
	kinds.Add(linstorClusterKind, meta.RESTScopeRoot)

	w := &workload{config: rest.CopyConfig(config)}
	w.config.NextProtos = []string{"http/1.1"}
	var errs [3]error
	w.reader, errs[0] = client.New(config, client.Options{Mapper: kinds})
	w.server, _, errs[1] = rest.DefaultServerUrlFor(config)
	w.upgrades, errs[2] = rest.TransportFor(w.config)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("using the workload cluster's kubeconfig: %w", err)
	}
	return w, nil
}

// servicePort is one port of a Service.
type servicePort struct {
	service  client.ObjectKey
	selector string
	name     string
	number   int32
	target   intstr.IntOrString
}

func (s servicePort) String() string { return s.service.String() }

// findPort returns the port of that number, or if it is 0, the one that Piraeus serves the API on.
func (w *workload) findPort(ctx context.Context, key client.ObjectKey, number int32, wantTLS bool) (servicePort, error) {
	service := &corev1.Service{}
	switch err := w.reader.Get(ctx, key, service); {
	case apierrors.IsNotFound(err):
		return servicePort{}, fmt.Errorf("the workload cluster has no Service %s; set linstor.service or linstor.url if LINSTOR "+
			"runs elsewhere, or linstor.disabled if there is none", key)
	case err != nil:
		return servicePort{}, fmt.Errorf("reading Service %s: %w", key, err)
	case len(service.Spec.Selector) == 0:
		return servicePort{}, fmt.Errorf("the Service %s has no selector, so no pod to forward to; set linstor.url", key)
	}

	ports := service.Spec.Ports
	named := func(name string) int {
		return slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return p.Name == name })
	}
	// With TLS on, the plain port only redirects.
	i, wanted := named(securePort), "named "+securePort
	switch {
	case number != 0:
		i, wanted = slices.IndexFunc(ports, func(p corev1.ServicePort) bool { return p.Port == number }), fmt.Sprint(number)
	case i < 0 && !wantTLS:
		i, wanted = named(plainPort), wanted+" or "+plainPort
	}
	if i < 0 {
		return servicePort{}, fmt.Errorf("the Service %s has no port %s; check linstor.service.port", key, wanted)
	}
	return portOf(service, i), nil
}

func portOf(service *corev1.Service, index int) servicePort {
	port := service.Spec.Ports[index]
	return servicePort{
		service: client.ObjectKeyFromObject(service), selector: labels.Set(service.Spec.Selector).String(),
		name: port.Name, number: port.Port, target: port.TargetPort,
	}
}

// readyPod returns the same pod for as long as the Service's ready pods stay the same.
func (w *workload) readyPod(ctx context.Context, s servicePort) (*corev1.Pod, error) {
	selector, err := labels.Parse(s.selector)
	if err != nil {
		return nil, fmt.Errorf("reading the selector of Service %s: %w", s, err)
	}
	var pods corev1.PodList
	if err := w.reader.List(ctx, &pods, client.InNamespace(s.service.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("listing the pods of Service %s: %w", s, err)
	}
	var first *corev1.Pod
	for i := range pods.Items {
		if pod := &pods.Items[i]; serves(pod) && (first == nil || pod.Name < first.Name) {
			first = pod
		}
	}
	if first == nil {
		return nil, fmt.Errorf("the Service %s has no ready pod", s)
	}
	return first, nil
}

func serves(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp.IsZero() && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// on returns the port of a pod that the Service's port leads to.
func (s servicePort) on(pod *corev1.Pod) (int32, error) {
	if s.target.Type == intstr.Int {
		return s.target.IntVal, nil
	}
	for _, container := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		for _, port := range container.Ports {
			if port.Name == s.target.StrVal {
				return port.ContainerPort, nil
			}
		}
	}
	return 0, fmt.Errorf("pod %s has no port named %s, which Service %s leads to", pod.Name, s.target.StrVal, s)
}
