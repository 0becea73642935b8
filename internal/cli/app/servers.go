package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	virtv1 "kubevirt.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/connect"
)

// defaultTimeout bounds each Kubernetes request unless --request-timeout does.
const defaultTimeout = 30 * time.Second

// Servers makes the plugin's clients.
type Servers interface {
	// AddFlags adds the flags that choose the management cluster.
	AddFlags(*pflag.FlagSet)
	// Management also returns the namespace to work in.
	Management() (client.Client, string, error)
	// ManagementConfig is for a local policy, whose workload cluster is the management cluster.
	ManagementConfig() (*rest.Config, error)
	Workload(*rest.Config) (client.Client, error)
	Linstor(context.Context, connect.Target) (Linstor, error)
}

// Linstor is an open way to a LINSTOR controller, such as a [connect.Connection].
type Linstor interface {
	http.RoundTripper
	fmt.Stringer
	URL() string
	Close()
}

type kubeconfigServers struct {
	flags *genericclioptions.ConfigFlags
}

// NewKubeconfigServers returns the real servers, found as kubectl finds them.
func NewKubeconfigServers() Servers {
	flags := genericclioptions.NewConfigFlags(true)
	flags.ClusterName = nil // here --cluster names a Cluster object
	return kubeconfigServers{flags: flags}
}

func (s kubeconfigServers) AddFlags(flags *pflag.FlagSet) { s.flags.AddFlags(flags) }

func (s kubeconfigServers) Management() (client.Client, string, error) {
	config, err := s.flags.ToRESTConfig()
	if err != nil {
		return nil, "", fmt.Errorf("finding the management cluster: %w", err)
	}
	namespace, _, err := s.flags.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, "", fmt.Errorf("finding the namespace: %w", err)
	}
	c, err := newClient(tuned(config))
	return c, namespace, err
}

func (s kubeconfigServers) ManagementConfig() (*rest.Config, error) { return s.flags.ToRESTConfig() }

func (s kubeconfigServers) Workload(config *rest.Config) (client.Client, error) {
	return newClient(s.forWorkload(config))
}

func (s kubeconfigServers) Linstor(ctx context.Context, target connect.Target) (Linstor, error) {
	target.Workload = s.forWorkload(target.Workload)
	connection, err := connect.Open(ctx, target)
	if err != nil {
		return nil, err
	}
	return connection, nil
}

func (s kubeconfigServers) forWorkload(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Timeout, _ = clientcmd.ParseTimeout(*s.flags.Timeout) // Management has reported a bad one
	return tuned(config)
}

func tuned(config *rest.Config) *rest.Config {
	config.Timeout = cmp.Or(config.Timeout, defaultTimeout)
	config.UserAgent, config.QPS, config.Burst = "kubectl-decant", 50, 300
	config.WarningHandlerWithContext = rest.NoWarnings{}
	return config
}

func newClient(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), clusterv1.AddToScheme(scheme), virtv1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, fmt.Errorf("registering kinds: %w", err)
	}
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, fmt.Errorf("making a client for %s: %w", config.Host, err)
	}
	return c, nil
}

// configFromSecret reads a kubeconfig that anyone who can write a Secret may have written. It must not be able
// to run a program on this computer, or to have one of its files sent to a server.
func configFromSecret(data []byte) (*rest.Config, error) {
	kubeconfig, err := clientcmd.Load(data)
	if err != nil {
		return nil, errors.New("it is not a kubeconfig") // the parser's error can quote a key
	}
	if what := reachesOutside(kubeconfig); what != "" {
		return nil, fmt.Errorf("it has %s, which is not accepted from a Secret; pass a kubeconfig that you trust with --workload-kubeconfig", what)
	}
	return restConfig(kubeconfig)
}

func reachesOutside(kubeconfig *clientcmdapi.Config) string {
	for _, name := range slices.Sorted(maps.Keys(kubeconfig.AuthInfos)) {
		switch user := kubeconfig.AuthInfos[name]; {
		case user.Exec != nil:
			return "an exec plugin"
		case user.AuthProvider != nil:
			return "an auth-provider plugin"
		case user.TokenFile != "":
			return "a file reference (tokenFile)"
		case user.ClientCertificate != "":
			return "a file reference (client-certificate)"
		case user.ClientKey != "":
			return "a file reference (client-key)"
		}
	}
	for _, cluster := range kubeconfig.Clusters {
		if cluster.CertificateAuthority != "" {
			return "a file reference (certificate-authority)"
		}
	}
	return ""
}

func configFromFile(path string) (*rest.Config, error) {
	kubeconfig, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	return restConfig(kubeconfig)
}

// restConfig never falls back on another cluster, as the usual loader does inside a pod.
func restConfig(kubeconfig *clientcmdapi.Config) (*rest.Config, error) {
	config, err := clientcmd.NewNonInteractiveClientConfig(*kubeconfig, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("it names no cluster")
	}
	return config, err
}
