package controlplane

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decant-project/decant/test/lab/process"
)

// ManagerNamespace is the namespace of decant's shipped manifests, which also holds its lease.
const ManagerNamespace = "decant-system"

// ManagerCommand runs decant as its shipped service account. Any number of these can run at once; one leads.
func (p *Plane) ManagerCommand() []string {
	return []string{
		p.checkoutPath("bin/manager"),
		"--kubeconfig=" + p.managerKubeconfig(),
		"--leader-elect", "--leader-elect-namespace=" + ManagerNamespace,
		"--health-addr=" + loopback + ":0", "--diagnostics-address=0",
	}
}

// StartManager runs ManagerCommand, with the log NAME.log, until it is killed or the plane stops.
func (p *Plane) StartManager(name string) (*process.Process, error) {
	return p.processes.Start(name, p.logPath(name), p.ManagerCommand()...)
}

// StartMonitoredManager is StartManager with the secure diagnostics on. It also returns the URL of the metrics.
func (p *Plane) StartMonitoredManager(name string) (*process.Process, string, error) {
	addresses, err := p.ports.reserve(1)
	if err != nil {
		return nil, "", err
	}
	manager, err := p.processes.Start(name, p.logPath(name), append(p.ManagerCommand(), "--diagnostics-address="+addresses[0].String())...)
	return manager, "https://" + addresses[0].String() + "/metrics", err
}

// installDecant applies the shipped manifests.
func (p *Plane) installDecant(ctx context.Context) error {
	if err := p.kubectl(ctx, "install-decant", "apply", "--server-side", "--kustomize="+p.checkoutPath("config/default")); err != nil {
		return err
	}
	return p.AuthorizeManager(ctx)
}

// AuthorizeManager writes the kubeconfig of ManagerCommand, with no more rights than the installed manifests grant.
func (p *Plane) AuthorizeManager(ctx context.Context) error {
	const lifetime = 365 * 24 * time.Hour
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: ManagerNamespace, Name: "decant-manager"}}
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(lifetime.Seconds()))}}
	if err := p.Management.Client.SubResource("token").Create(ctx, account, request); err != nil {
		return fmt.Errorf("getting a token for service account %s: %w", account.Name, err)
	}
	return p.Management.writeKubeconfig(p.managerKubeconfig(), request.Status.Token)
}

func (p *Plane) managerKubeconfig() string { return filepath.Join(p.options.Dir, "manager.kubeconfig") }
