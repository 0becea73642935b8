// Package capd runs the portable specs on kind and CAPD, with the simulator as LINSTOR. run.sh makes the clusters.
package capd

import (
	"context"
	"flag"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/test/linstorsim"
	"github.com/decant-project/decant/test/portable"
	"github.com/decant-project/decant/test/standin"
)

var (
	dir     = flag.String("capd-dir", "", "Folder with management.kubeconfig and workload.kubeconfig.")
	cluster = flag.String("capd-cluster", "", "Name of the Cluster, in the namespace default.")
	host    = flag.String("capd-host", "", "Address of this host that the management cluster's pods can reach.")
)

const volumeSize = 1 << 30

func TestCAPD(t *testing.T) {
	if *dir == "" {
		t.Skip("it needs Docker, and runs only from `make e2e-capd`")
	}
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(10 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	EnforceDefaultTimeoutsWhenUsingContexts()
	log.SetLogger(GinkgoLogr)
	RunSpecs(t, "On kind and CAPD, with a simulated LINSTOR")
}

var _ = Describe("With the addon installed by clusterctl", Ordered, func() {
	e := portable.Environment{Namespace: metav1.NamespaceDefault, Policy: "e2e", Resource: "pvc-archive"}

	BeforeAll(func(ctx SpecContext) {
		e.Management, e.Workload = connect("management"), connect("workload")
		var pools clusterv1.MachineDeploymentList
		Expect(e.Management.List(ctx, &pools, client.InNamespace(e.Namespace), client.MatchingLabels{clusterv1.ClusterNameLabel: *cluster})).To(Succeed())
		Expect(pools.Items).To(HaveLen(1))
		e.Pool = pools.Items[0].Name

		e.Linstor = linstorsim.New(linstorsim.Options{})
		keepFollowingNodes(e)
		Eventually(ctx, e.Linstor.Nodes).Should(HaveLen(1))
		createVolume(ctx, e, e.Linstor.Nodes()[0].Name)
		Expect(e.Management.Create(ctx, &v1alpha1.EvacuationPolicy{
			ObjectMeta: metav1.ObjectMeta{Namespace: e.Namespace, Name: e.Policy},
			Spec:       v1alpha1.EvacuationPolicySpec{ClusterSelector: &metav1.LabelSelector{}, Linstor: v1alpha1.LinstorAccess{URL: serve(ctx, e.Linstor)}},
		})).To(Succeed())
	})

	portable.DescribeRollout(func() portable.Environment { return e })
})

func connect(name string) client.Client {
	GinkgoHelper()
	config, err := clientcmd.BuildConfigFromFlags("", filepath.Join(*dir, name+".kubeconfig"))
	Expect(err).NotTo(HaveOccurred())
	c, err := client.New(config, client.Options{Scheme: standin.NewScheme()})
	Expect(err).NotTo(HaveOccurred())
	return c
}

func serve(ctx context.Context, handler http.Handler) (url string) {
	GinkgoHelper()
	Expect(*host).NotTo(BeEmpty(), "-capd-host is required")
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(*host, "0"))
	Expect(err).NotTo(HaveOccurred())
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}}
	server.Start()
	DeferCleanup(server.Close)
	return server.URL
}

func keepFollowingNodes(e portable.Environment) {
	ctx, cancel := context.WithCancel(context.Background())
	var routines sync.WaitGroup
	routines.Go(func() {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := followNodes(ctx, e); err != nil {
				GinkgoLogr.Error(err, "Could not follow the Nodes")
			}
		}, time.Second)
	})
	DeferCleanup(func() {
		cancel()
		routines.Wait()
	})
}

// followNodes gives each worker a satellite, as the Piraeus operator would, and destroys the disks of a Node that has gone.
func followNodes(ctx context.Context, e portable.Environment) error {
	var nodes corev1.NodeList
	if err := e.Workload.List(ctx, &nodes); err != nil {
		return err
	}
	for _, node := range nodes.Items {
		if _, known := e.Linstor.Node(node.Name); known || metav1.HasLabel(node.ObjectMeta, "node-role.kubernetes.io/control-plane") {
			continue
		}
		if err := e.Linstor.AddNode(linstorsim.NodeSpec{Name: node.Name, Pools: []linstorsim.PoolSpec{{Capacity: 100 * volumeSize}}}); err != nil {
			return err
		}
	}
	for _, satellite := range e.Linstor.Nodes() {
		if satellite.Host == linstorsim.HostDestroyed || slices.ContainsFunc(nodes.Items, func(n corev1.Node) bool { return n.Name == satellite.Name }) {
			continue
		}
		if err := e.Linstor.DestroyHost(satellite.Name); err != nil {
			return err
		}
	}
	return nil
}

// createVolume needs no CSI driver, since nothing ever attaches the volume.
func createVolume(ctx context.Context, e portable.Environment, node string) {
	GinkgoHelper()
	Expect(e.Linstor.AddDefinition(linstorsim.DefinitionSpec{
		Name: e.Resource, Volumes: []linstorsim.VolumeSpec{{Size: volumeSize}}, Replicas: linstorsim.On(node),
	})).To(Succeed())

	size := corev1.ResourceList{corev1.ResourceStorage: *resource.NewQuantity(volumeSize, resource.BinarySI)}
	modes := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim := &corev1.PersistentVolumeClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "archive"},
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: modes, Resources: corev1.VolumeResourceRequirements{Requests: size}, StorageClassName: new(""), VolumeName: e.Resource,
		},
	}
	Expect(e.Workload.Create(ctx, claim)).To(Succeed())
	Expect(e.Workload.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: e.Resource},
		Spec: corev1.PersistentVolumeSpec{
			AccessModes: modes, Capacity: size,
			ClaimRef: &corev1.ObjectReference{Namespace: claim.Namespace, Name: claim.Name, UID: claim.UID},
			PersistentVolumeSource: corev1.PersistentVolumeSource{
				CSI: &corev1.CSIPersistentVolumeSource{Driver: "linstor.csi.linbit.com", VolumeHandle: e.Resource},
			},
		},
	})).To(Succeed())
}
