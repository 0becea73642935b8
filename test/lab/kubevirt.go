package lab

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	virtv1 "kubevirt.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/decant-project/decant/test/lab/controlplane"
	"github.com/decant-project/decant/test/pki"
	"github.com/decant-project/decant/test/referee"
)

// InstallKubeVirt adds KubeVirt and the VMs to a world with kubeVirt.installLater. It does not wait for them to run.
func (l *Lab) InstallKubeVirt(ctx context.Context) error {
	if l.World.KubeVirt == nil || !l.World.KubeVirt.InstallLater {
		return errors.New("the world file does not set kubeVirt.installLater")
	}
	defer l.wake()
	if err := l.serveKubeVirt(ctx); err != nil {
		return err
	}
	return l.standins.InstallKubeVirt(ctx)
}

// serveKubeVirt gives the workload cluster KubeVirt's kinds and its eviction webhook.
func (l *Lab) serveKubeVirt(ctx context.Context) error {
	for _, crd := range []*apiextensionsv1.CustomResourceDefinition{
		kubeVirtCRD("KubeVirt", "kv"), kubeVirtCRD("VirtualMachine", "vm"),
		kubeVirtCRD("VirtualMachineInstance", "vmi"), kubeVirtCRD("VirtualMachineInstanceMigration", "vmim"),
	} {
		if err := l.Workload.Client.Create(ctx, crd); err != nil {
			return fmt.Errorf("installing CRD %s: %w", crd.Name, err)
		}
		err := controlplane.Await(ctx, "CRD "+crd.Name, func(ctx context.Context) error {
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(virtv1.GroupVersion.WithKind(crd.Spec.Names.ListKind))
			return l.Workload.Client.List(ctx, &list)
		})
		if err != nil {
			return err
		}
	}
	if err := l.watch(ctx, l.Workload, referee.KubeVirtKinds()); err != nil {
		return fmt.Errorf("watching KubeVirt's kinds: %w", err)
	}
	return l.registerEvictionWebhook(ctx)
}

// kubeVirtCRD has no schema. Unlike KubeVirt's own, that of a VMI has a status subresource.
func kubeVirtCRD(kind, short string) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + virtv1.GroupVersion.Group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: virtv1.GroupVersion.Group,
			Scope: apiextensionsv1.NamespaceScoped,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, ListKind: kind + "List", Plural: plural, ShortNames: []string{short}},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
				Name: virtv1.GroupVersion.Version, Served: true, Storage: true,
				Schema: &apiextensionsv1.CustomResourceValidation{
					OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
				},
				Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
			}},
		},
	}
}

func (l *Lab) registerEvictionWebhook(ctx context.Context) error {
	authority, err := pki.NewAuthority()
	if err != nil {
		return err
	}
	secure, err := authority.Server("127.0.0.1", tls.NoClientCert)
	if err != nil {
		return err
	}
	url, err := l.serveTLS(&admission.Webhook{Handler: admission.HandlerFunc(l.reviewEviction)}, secure)
	if err != nil {
		return err
	}
	return l.Workload.Client.Create(ctx, &registrationv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "virt-api-validator"},
		Webhooks: []registrationv1.ValidatingWebhook{{
			Name:                    "virt-launcher-eviction-interceptor.kubevirt.io",
			ClientConfig:            registrationv1.WebhookClientConfig{URL: &url, CABundle: authority.PEM},
			AdmissionReviewVersions: []string{"v1"},
			SideEffects:             new(registrationv1.SideEffectClassNoneOnDryRun),
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods/eviction"}},
			}},
		}},
	})
}

func (l *Lab) reviewEviction(ctx context.Context, request admission.Request) admission.Response {
	var pod corev1.Pod
	err := l.Workload.Client.Get(ctx, client.ObjectKey{Namespace: request.Namespace, Name: request.Name}, &pod)
	if err == nil {
		err = l.standins.AdmitEviction(ctx, &pod, ptr.Deref(request.DryRun, false))
	}
	if err == nil || apierrors.IsNotFound(err) {
		return admission.Allowed("")
	}
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &metav1.Status{Code: http.StatusTooManyRequests, Message: err.Error()}}}
}
