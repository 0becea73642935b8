package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/lab/controlplane"
)

// offlineHome is a home folder whose clusterctl configuration names only local files.
type offlineHome struct {
	dir, path string
	// core is Cluster API's version.
	core string
}

// newOfflineHome builds clusterctl, and a repository with these versions of the addon.
func newOfflineHome(ctx context.Context, l *lab.Lab, versions ...string) offlineHome {
	GinkgoHelper()
	output := func(command ...string) string {
		GinkgoHelper()
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Dir, cmd.Stderr = checkout, GinkgoWriter
		printed, err := cmd.Output()
		Expect(err).NotTo(HaveOccurred(), "%s: %s", command, printed)
		return strings.TrimSpace(string(printed))
	}
	bin, err := filepath.Abs(filepath.Join(checkout, "bin"))
	Expect(err).NotTo(HaveOccurred())
	home := offlineHome{
		dir:  filepath.Join(l.Dir, "home"),
		path: strings.Join([]string{bin, filepath.Dir(l.Info.Kubectl), os.Getenv("PATH")}, string(os.PathListSeparator)),
		core: output("go", "list", "-C", "test/tools/cluster-api", "-m", "-f", "{{.Version}}", "sigs.k8s.io/cluster-api"),
	}
	write := func(name, content string) string {
		GinkgoHelper()
		path := filepath.Join(home.dir, name)
		Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
		Expect(os.WriteFile(path, []byte(content), 0o600)).To(Succeed())
		return path
	}

	dist := filepath.Join(home.dir, "dist")
	for _, version := range versions {
		output("make", "bin/clusterctl", "release-manifests", "VERSION="+version, "IMAGE=registry.example.com/decant", "DIST="+dist, "KUBECTL="+l.Info.Kubectl)
	}
	providers, err := os.ReadFile(filepath.Join(dist, "clusterctl.yaml"))
	Expect(err).NotTo(HaveOccurred())

	// The lab runs Cluster API itself, so clusterctl needs no more of it than an entry in the inventory.
	core := write("cluster-api/"+home.core+"/core-components.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: capi-system}}")
	metadata, err := os.ReadFile(filepath.Join(output("go", "list", "-C", "test/tools/cluster-api", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/cluster-api"), "metadata.yaml"))
	Expect(err).NotTo(HaveOccurred())
	write("cluster-api/"+home.core+"/metadata.yaml", string(metadata))
	write(".config/cluster-api/clusterctl.yaml", fmt.Sprintf(`%s  - {name: cluster-api, type: CoreProvider, url: %q}
cert-manager: {url: %q}
CLUSTERCTL_DISABLE_VERSIONCHECK: "true"
`, providers, core, filepath.Join(home.dir, "cert-manager/latest/never-installed.yaml")))
	return home
}

// operator types commands in decant's source tree, against one management cluster.
type operator struct {
	*controlplane.Cluster
	home offlineHome
}

// run returns what a shell script prints on stdout. If it fails, the error holds all that it printed.
func (o operator) run(ctx context.Context, script string) (string, error) {
	GinkgoWriter.Println("$", script)
	var stdout, stderr strings.Builder
	shell := exec.CommandContext(ctx, "sh", "-ec", script)
	shell.Dir, shell.Stdout, shell.Stderr = checkout, &stdout, &stderr
	shell.Env = []string{"HOME=" + o.home.dir, "XDG_CONFIG_HOME=" + filepath.Join(o.home.dir, ".config"), "PATH=" + o.home.path, "KUBECONFIG=" + o.Kubeconfig}
	if err := shell.Run(); err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", script, err, &stdout, &stderr)
	}
	return stdout.String(), nil
}

func (o operator) must(ctx context.Context, script string) string {
	GinkgoHelper()
	output, err := o.run(ctx, script)
	Expect(err).NotTo(HaveOccurred())
	return output
}

func (o operator) machines(ctx context.Context) ([]clusterv1.Machine, error) {
	var list clusterv1.MachineList
	err := o.Client.List(ctx, &list)
	return list.Items, err
}

// adoptClusterAPI makes the cluster look to clusterctl as if it had installed Cluster API and cert-manager there.
func (o operator) adoptClusterAPI(ctx context.Context) {
	GinkgoHelper()
	// clusterctl installs cert-manager unless an Issuer and a Certificate are accepted.
	for _, kind := range []string{"Issuer", "Certificate"} {
		plural := strings.ToLower(kind) + "s"
		anything := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
		Expect(o.Client.Create(ctx, &apiextensionsv1.CustomResourceDefinition{
			ObjectMeta: metav1.ObjectMeta{Name: plural + ".cert-manager.io"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "cert-manager.io", Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{
					{Name: "v1", Served: true, Storage: true, Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: anything}},
				},
			},
		})).To(Succeed())
	}
	o.must(ctx, "kubectl wait crds issuers.cert-manager.io certificates.cert-manager.io --for condition=Established")
	// A move takes only kinds whose CRD has this label. decant's have to get it from clusterctl.
	o.must(ctx, "kubectl label $(kubectl get crds --output name | grep cluster.x-k8s.io | grep -v decant) clusterctl.cluster.x-k8s.io=")
	o.must(ctx, "clusterctl init --bootstrap - --control-plane - --core cluster-api:"+o.home.core)
}

// installAddon first waits for an earlier init's check of cert-manager to be cleaned up, or its own would fail.
func (o operator) installAddon(ctx context.Context, version string) {
	GinkgoHelper()
	Eventually(ctx, o.run).WithArguments("kubectl get namespaces --output name").ShouldNot(ContainSubstring("cert-manager-test"))
	o.must(ctx, "clusterctl init --addon decant:"+version)
}
