package controlplane

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// startClusterAPI installs the CRDs and webhooks of the core manager, and runs it.
func (p *Plane) startClusterAPI(ctx context.Context) error {
	err := p.kubectl(ctx, "install-cluster-api", "create", "--validate=false", "--filename="+p.checkoutPath("bin/cluster-api-crds.yaml"))
	if err != nil {
		return err
	}
	if err := p.installCRDs(ctx); err != nil {
		return err
	}
	if p.options.Bare {
		p.Workload = p.Management
		return nil
	}
	if err := p.startManagementControllers(ctx); err != nil {
		return err
	}

	addresses, err := p.ports.reserve(2)
	if err != nil {
		return err
	}
	webhooks, health := addresses[0], addresses[1]
	err = p.serve("cluster-api", p.checkoutPath("bin/cluster-api-manager"),
		"--kubeconfig="+p.Management.Kubeconfig,
		// No flag confines this port to loopback.
		fmt.Sprint("--webhook-port=", webhooks.Port()), "--webhook-cert-dir="+p.statePath(),
		"--health-addr="+health.String(), "--diagnostics-address=0",
		"--skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
	)
	if err != nil {
		return err
	}
	if err := p.installWebhooks(ctx, "https://"+webhooks.String()); err != nil {
		return fmt.Errorf("installing Cluster API's webhooks: %w", err)
	}
	return p.awaitHealthy(ctx, "cluster-api", http.DefaultClient, "http://"+health.String()+"/readyz")
}

// installCRDs adds the caller's CRDs, and waits until all that there are are served.
func (p *Plane) installCRDs(ctx context.Context) error {
	for _, crd := range p.options.ManagementCRDs {
		if err := p.Management.Client.Create(ctx, crd.DeepCopy()); err != nil {
			return fmt.Errorf("installing CRD %s: %w", crd.Name, err)
		}
	}
	return Await(ctx, "the CRDs", func(ctx context.Context) error {
		var crds apiextensionsv1.CustomResourceDefinitionList
		if err := p.Management.Client.List(ctx, &crds); err != nil {
			return err
		}
		for _, crd := range crds.Items {
			if !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) {
				return fmt.Errorf("%s is not established", crd.Name)
			}
		}
		return nil
	})
}

// installWebhooks creates the shipped webhook configurations, with url in place of their Service.
func (p *Plane) installWebhooks(ctx context.Context, url string) error {
	manifests, err := os.Open(p.checkoutPath("bin/cluster-api-webhooks.yaml"))
	if err != nil {
		return err
	}
	defer manifests.Close()

	var mutating admissionv1.MutatingWebhookConfiguration
	var validating admissionv1.ValidatingWebhookConfiguration
	documents := yaml.NewYAMLToJSONDecoder(manifests)
	if err := errors.Join(documents.Decode(&mutating), documents.Decode(&validating)); err != nil {
		return err
	}
	if mutating.Kind != "MutatingWebhookConfiguration" || validating.Kind != "ValidatingWebhookConfiguration" || !errors.Is(documents.Decode(&struct{}{}), io.EOF) {
		return fmt.Errorf("%s is not one mutating and then one validating configuration", manifests.Name())
	}

	redirect := func(config *admissionv1.WebhookClientConfig) {
		*config = admissionv1.WebhookClientConfig{URL: new(url + *config.Service.Path), CABundle: p.keys.bundle}
	}
	for i := range mutating.Webhooks {
		redirect(&mutating.Webhooks[i].ClientConfig)
	}
	for i := range validating.Webhooks {
		redirect(&validating.Webhooks[i].ClientConfig)
	}
	return errors.Join(p.Management.Client.Create(ctx, &mutating), p.Management.Client.Create(ctx, &validating))
}
