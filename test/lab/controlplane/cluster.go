package controlplane

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Cluster is an administrator's access to one API server.
type Cluster struct {
	// Client reads live.
	Client client.Client
	Config *rest.Config
	// Kubeconfig is a path.
	Kubeconfig string

	name string
}

func (p *Plane) startManagement(ctx context.Context, etcdURL string) (err error) {
	if p.Management, err = p.startAPIServer(ctx, "management", etcdURL); err != nil {
		return err
	}
	if err := p.installDecant(ctx); err != nil {
		return err
	}
	return p.startClusterAPI(ctx)
}

// startManagementControllers comes after all CRDs are installed: the garbage collector
// looks for new kinds only twice a minute.
func (p *Plane) startManagementControllers(ctx context.Context) error {
	if p.options.SelfManaged {
		return p.manageItself(ctx)
	}
	// decant's Deployment gets no pod, since there is no controller for it here. The lab runs the binary instead.
	return p.startControllerManager(p.Management, "--controllers=garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller")
}

func (p *Plane) startWorkload(ctx context.Context, etcdURL string) (err error) {
	if p.Workload, err = p.startAPIServer(ctx, "workload", etcdURL); err != nil {
		return err
	}
	return p.startWorkloadControllers()
}

func (p *Plane) startWorkloadControllers() error {
	err := p.startControllerManager(p.Workload,
		"--node-monitor-period=2s", "--node-monitor-grace-period=30s",
		// A claim whose PV was replaced is bound again only at the next sync.
		"--pvclaimbinder-sync-period=2s",
	)
	if err != nil {
		return err
	}
	return p.serve("workload-scheduler", p.asset("kube-scheduler"),
		"--kubeconfig="+p.Workload.Kubeconfig, "--secure-port=0", "--leader-elect=false")
}

func (p *Plane) startControllerManager(cluster *Cluster, flags ...string) error {
	return p.serve(cluster.name+"-controller-manager", append([]string{
		p.asset("kube-controller-manager"),
		"--kubeconfig=" + cluster.Kubeconfig, "--secure-port=0", "--leader-elect=false",
		"--kube-api-qps=200", "--kube-api-burst=400",
		// It would make this folder under /usr.
		"--flex-volume-plugin-dir=" + p.statePath("flex-volumes"),
	}, flags...)...)
}

func (p *Plane) startAPIServer(ctx context.Context, name, etcdURL string, flags ...string) (*Cluster, error) {
	addresses, err := p.ports.reserve(1)
	if err != nil {
		return nil, err
	}
	cluster := &Cluster{
		name:       name,
		Kubeconfig: filepath.Join(p.options.Dir, name+".kubeconfig"),
		Config: &rest.Config{
			Host:            "https://" + addresses[0].String(),
			BearerToken:     rand.Text(),
			TLSClientConfig: rest.TLSClientConfig{CAData: p.keys.bundle},
			QPS:             -1,
			WarningHandler:  rest.NoWarnings{},
		},
	}
	tokens := p.statePath(name + "-tokens.csv")
	if err := os.WriteFile(tokens, []byte(cluster.Config.BearerToken+",admin,admin,system:masters\n"), 0o600); err != nil {
		return nil, err
	}
	if err := cluster.writeKubeconfig(cluster.Kubeconfig, cluster.Config.BearerToken); err != nil {
		return nil, err
	}

	err = p.serve(name+"-apiserver", append([]string{
		p.asset("kube-apiserver"),
		"--etcd-servers=" + etcdURL, "--etcd-prefix=/" + name,
		"--bind-address=" + loopback, "--advertise-address=" + loopback, fmt.Sprint("--secure-port=", addresses[0].Port()),
		"--tls-cert-file=" + p.keys.certPath, "--tls-private-key-file=" + p.keys.keyPath,
		"--token-auth-file=" + tokens, "--authorization-mode=RBAC",
		"--service-account-issuer=" + cluster.Config.Host,
		"--service-account-key-file=" + p.keys.signingKeyPath, "--service-account-signing-key-file=" + p.keys.signingKeyPath,
		"--service-cluster-ip-range=10.96.0.0/24",
		// A loopback address is not a valid endpoint.
		"--endpoint-reconciler-type=none",
		// No pod runs anything, so none needs an account.
		"--disable-admission-plugins=ServiceAccount",
		// Some clusters check owner references against RBAC, so decant's roles have to satisfy that.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}, flags...)...)
	if err != nil {
		return nil, err
	}
	httpClient, err := rest.HTTPClientFor(cluster.Config)
	if err != nil {
		return nil, err
	}
	if err := p.awaitHealthy(ctx, name+"-apiserver", httpClient, cluster.Config.Host+"/readyz"); err != nil {
		return nil, err
	}
	cluster.Client, err = client.New(cluster.Config, client.Options{Scheme: p.options.Scheme, HTTPClient: httpClient})
	return cluster, err
}

func (c *Cluster) writeKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{c.name: {Server: c.Config.Host, CertificateAuthorityData: c.Config.CAData}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{c.name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{c.name: {Cluster: c.name, AuthInfo: c.name}},
		CurrentContext: c.name,
	}, path)
}

// kubectl runs one command against the management cluster, with the log of the given name.
func (p *Plane) kubectl(ctx context.Context, name string, arguments ...string) error {
	kubectl, err := p.processes.Start(name, p.logPath(name), append([]string{
		p.Kubectl(), "--kubeconfig=" + p.Management.Kubeconfig, "--cache-dir=" + p.statePath("kubectl-cache"),
	}, arguments...)...)
	if err != nil {
		return err
	}
	return kubectl.Wait(ctx)
}
