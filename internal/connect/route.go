package connect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
)

// What the Piraeus operator installs.
const (
	piraeusNamespace    = "piraeus-datastore"
	piraeusService      = "linstor-controller"
	piraeusClientSecret = "linstor-client-tls"
	plainPort           = "api"
	securePort          = "secure-api"
)

// route is all that a connection depends on. It is comparable, and a connection serves while it stays the same.
type route struct {
	scheme, host string
	tls          tlsMaterial
	token        string

	// The rest is for port-forward.
	workload *workload
	service  servicePort
	// pod tells when the open tunnels lead to a pod that is no longer ready. With its node dead, they do not close.
	pod string
}

// finder works out the route of one policy to one cluster.
type finder struct {
	access     v1alpha1.LinstorAccess
	workload   *workload // nil unless needsWorkload
	management client.Reader
	namespace  string
}

func needsWorkload(access v1alpha1.LinstorAccess) bool {
	return access.URL == "" || access.TLSSecretRef.Cluster == v1alpha1.WorkloadCluster || access.TokenSecretRef.Cluster == v1alpha1.WorkloadCluster
}

func (f finder) find(ctx context.Context) (found route, err error) {
	// At a high verbosity client-go logs the objects that it reads, Secrets too.
	ctx = logr.NewContext(ctx, logr.Discard())
	switch {
	case f.access.Disabled:
		err = errors.New("the policy has linstor.disabled")
	case f.access.URL != "":
		found, err = f.direct(ctx)
	default:
		found, err = f.forwarded(ctx)
	}
	if err == nil && f.access.TokenSecretRef.Name != "" {
		found.token, err = f.token(ctx)
	}
	if err != nil {
		return route{}, tidyError{cause: err}
	}
	return found, nil
}

// direct uses only the Secrets that the policy names: whoever is at that address must not be handed Piraeus's.
func (f finder) direct(ctx context.Context) (route, error) {
	address, err := url.Parse(f.access.URL)
	if err != nil || address.Host == "" || address.User != nil || (address.Path != "" && address.Path != "/") ||
		(address.Scheme != "http" && address.Scheme != "https") {
		// It is not quoted, since it may hold a password.
		return route{}, errors.New("LINSTOR's address must be http://HOST[:PORT] or https://HOST[:PORT], with no path and no credentials")
	}
	found := route{scheme: address.Scheme, host: address.Host}
	if address.Scheme == "http" && (f.access.TLSSecretRef.Name != "" || f.access.TokenSecretRef.Name != "") {
		return route{}, errors.New("linstor.tlsSecretRef and linstor.tokenSecretRef need an https address")
	}
	if f.access.TLSSecretRef.Name != "" {
		found.tls, err = f.tlsSecret(ctx, f.access.TLSSecretRef)
	}
	return found, err
}

func (f finder) forwarded(ctx context.Context) (route, error) {
	key := client.ObjectKey{Namespace: f.workloadNamespace(), Name: cmp.Or(f.access.Service.Name, piraeusService)}
	wantTLS := f.access.TLSSecretRef.Name != ""
	service, err := f.workload.findPort(ctx, key, f.access.Service.Port, wantTLS)
	if err != nil {
		return route{}, err
	}
	pod, err := f.workload.readyPod(ctx, service)
	if err != nil {
		return route{}, err
	}
	found := route{
		// Piraeus has the server's certificate issued for this name.
		scheme: "http", host: net.JoinHostPort(key.Name+"."+key.Namespace+".svc", strconv.Itoa(int(service.number))),
		workload: f.workload, service: service, pod: pod.Name + "/" + string(pod.UID),
	}
	if wantTLS || service.name == securePort {
		found.scheme = "https"
		found.tls, err = f.serviceTLS(ctx)
	}
	return found, err
}

// workloadNamespace is the only namespace of the workload cluster that Secrets are read from. A policy may choose
// it only together with the Service, so that a Secret from there goes to a pod that could mount it anyway.
// In a cluster that manages itself, this is what keeps the other namespaces' Secrets out of a policy's reach.
func (f finder) workloadNamespace() string {
	if f.access.URL != "" {
		return piraeusNamespace
	}
	return cmp.Or(f.access.Service.Namespace, piraeusNamespace)
}

// serviceTLS does as the Piraeus operator does, unless the policy names a Secret.
func (f finder) serviceTLS(ctx context.Context) (tlsMaterial, error) {
	settings, err := f.workload.piraeusTLS(ctx)
	if err != nil {
		return tlsMaterial{}, err
	}
	piraeus := v1alpha1.SecretReference{Name: cmp.Or(settings.ClientSecretName, piraeusClientSecret), Cluster: v1alpha1.WorkloadCluster}
	named := f.access.TLSSecretRef.Name != ""
	material, err := f.tlsSecret(ctx, cmp.Or(f.access.TLSSecretRef, piraeus))
	switch {
	case err != nil && !named:
		return tlsMaterial{}, fmt.Errorf("LINSTOR has API TLS, and linstor.tlsSecretRef is not set: %w", err)
	case err != nil:
		return tlsMaterial{}, err
	case settings.CAReference.Name != "" && (!named || material.ca == ""):
		ca, err := f.workload.referencedCA(ctx, f.workloadNamespace(), settings.CAReference)
		if err != nil {
			return tlsMaterial{}, err
		}
		material.ca = cmp.Or(ca, material.ca)
	}
	if material.ca == "" {
		return tlsMaterial{}, fmt.Errorf("%s has no %s to check LINSTOR's certificate with", material.source, caKey)
	}
	return material, nil
}
