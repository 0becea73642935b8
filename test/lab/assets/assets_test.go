package assets

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"
)

func TestAssets(t *testing.T) {
	RegisterFailHandler(Fail)
	RunSpecs(t, "Lab assets")
}

func writeProgram(dir, name, script string) string {
	GinkgoHelper()
	path := filepath.Join(dir, name)
	Expect(os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o755)).To(Succeed())
	return path
}

func tarball(member, content string) string {
	GinkgoHelper()
	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	members := tar.NewWriter(zipped)
	Expect(members.WriteHeader(&tar.Header{Name: member, Size: int64(len(content))})).To(Succeed())
	Expect(io.WriteString(members, content)).Error().NotTo(HaveOccurred())
	Expect(members.Close()).To(Succeed())
	Expect(zipped.Close()).To(Succeed())
	return archive.String()
}

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

var _ = Describe("The environment", func() {
	var path string

	BeforeEach(func() {
		path = GinkgoT().TempDir()
		GinkgoT().Setenv("PATH", path)
		GinkgoT().Setenv("LAB_ASSETS", "")
	})

	It("prefers LAB_ASSETS to conda", func() {
		writeProgram(path, "micromamba", "")
		GinkgoT().Setenv("LAB_ASSETS", "/opt/kubernetes")
		Expect(FromEnvironment()).To(Equal(Sources{Dir: "/opt/kubernetes"}))
	})

	It("prefers micromamba to mamba, and mamba to conda", func() {
		Expect(FromEnvironment()).To(HaveField("Conda", BeEmpty()))
		for _, name := range []string{"conda", "mamba", "micromamba"} {
			program := writeProgram(path, name, "")
			Expect(FromEnvironment()).To(HaveField("Conda", program))
		}
	})
})

var _ = Describe("A given folder", func() {
	It("is used once it has every program, and until then the missing ones are named", func(ctx SpecContext) {
		sources := Sources{Dir: GinkgoT().TempDir()}
		for _, name := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
			writeProgram(sources.Dir, name, "")
		}
		Expect(sources.Find(ctx, io.Discard)).Error().To(MatchError("LAB_ASSETS: " + sources.Dir + " has no executable etcd, kubectl"))

		writeProgram(sources.Dir, "etcd", "")
		writeProgram(sources.Dir, "kubectl", "")
		Expect(sources.Find(ctx, io.Discard)).To(Equal(sources.Dir))
	})
})

var _ = Describe("conda-forge", func() {
	const install = `mkdir -p "$4/bin" && cd "$4/bin" &&
		for name in etcd kube-apiserver kube-controller-manager kube-scheduler kubectl; do echo "$*" >$name; chmod +x $name; done`
	var sources Sources

	BeforeEach(func() {
		sources = Sources{Cache: GinkgoT().TempDir()}
	})

	It("is the only channel asked", func(ctx SpecContext) {
		sources.Conda = writeProgram(GinkgoT().TempDir(), "conda", install)
		bin, err := sources.Find(ctx, io.Discard)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.ReadFile(filepath.Join(bin, "etcd"))).To(ContainSubstring("--channel conda-forge --override-channels"))
	})

	It("shows why an installation failed, and does not trust what that left", func(ctx SpecContext) {
		sources.Conda = writeProgram(GinkgoT().TempDir(), "conda", install+"; echo no space left; exit 3")
		for range 2 {
			Expect(sources.Find(ctx, io.Discard)).Error().To(MatchError(And(
				ContainSubstring("conda ended with exit status 3"), ContainSubstring("no space left"))))
		}
	})
})

var _ = Describe("Official releases", func() {
	const (
		kubernetesPath = "/kubernetes/" + kubernetesRelease + "/bin/linux/arm64/"
		etcdPath       = "/etcd/" + etcdRelease + "/"
		etcdFolder     = "etcd-" + etcdRelease + "-linux-arm64"
	)
	var (
		sources  Sources
		site     map[string]string
		requests atomic.Int32
	)
	publishEtcd := func(archive string) {
		site[etcdPath+etcdFolder+".tar.gz"] = archive
		site[etcdPath+"SHA256SUMS"] = sum("other") + "  etcd-other.zip\n" + sum(archive) + "  " + etcdFolder + ".tar.gz\n"
	}

	BeforeEach(func() {
		site = map[string]string{}
		for _, name := range kubernetesPrograms {
			site[kubernetesPath+name] = "the " + name
			site[kubernetesPath+name+".sha256"] = sum("the " + name)
		}
		publishEtcd(tarball(etcdFolder+"/etcd", "the etcd"))

		requests.Store(0)
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			requests.Add(1)
			if content, ok := site[r.URL.Path]; ok {
				fmt.Fprint(w, content)
			} else {
				http.NotFound(w, r)
			}
		}))
		DeferCleanup(server.Close)
		sources = Sources{
			Cache:    GinkgoT().TempDir(),
			Releases: Releases{KubernetesURL: server.URL + "/kubernetes", EtcdURL: server.URL + "/etcd", OS: "linux", Arch: "arm64"},
		}
	})

	It("are downloaded once, however many labs ask at the same time", func(ctx SpecContext) {
		bins := make([]string, 4)
		var labs errgroup.Group
		for i := range bins {
			labs.Go(func() (err error) {
				bins[i], err = sources.Find(ctx, io.Discard)
				return err
			})
		}
		Expect(labs.Wait()).To(Succeed())
		Expect(bins).To(HaveEach(bins[0]))
		Expect(requests.Load()).To(BeEquivalentTo(len(site)))
		Expect(os.ReadFile(filepath.Join(bins[0], "etcd"))).To(BeEquivalentTo("the etcd"))
		Expect(os.ReadFile(filepath.Join(bins[0], "kubectl"))).To(BeEquivalentTo("the kubectl"))
	})

	It("are downloaded again if a program has gone from the cache", func(ctx SpecContext) {
		bin, err := sources.Find(ctx, io.Discard)
		Expect(err).NotTo(HaveOccurred())
		Expect(os.Remove(filepath.Join(bin, "kubectl"))).To(Succeed())
		Expect(sources.Find(ctx, io.Discard)).To(Equal(bin))
		Expect(filepath.Join(bin, "kubectl")).To(BeARegularFile())
	})

	It("leave no file whose checksum is wrong", func(ctx SpecContext) {
		site[kubernetesPath+"kubectl"] = "damaged"
		Expect(sources.Find(ctx, io.Discard)).Error().To(MatchError(ContainSubstring("kubectl: its SHA-256 is " + sum("damaged"))))
		Expect(filepath.Glob(filepath.Join(sources.Cache, "*", "bin", "kubectl"))).To(BeEmpty())
	})

	DescribeTable("are refused", func(ctx SpecContext, spoil func(), message string) {
		spoil()
		Expect(sources.Find(ctx, io.Discard)).Error().To(MatchError(ContainSubstring(message)))
	},
		Entry("without a checksum file", func() { delete(site, kubernetesPath+"kubectl.sha256") }, "kubectl.sha256: 404 Not Found"),
		Entry("without a checksum", func() { site[etcdPath+"SHA256SUMS"] = sum("") + "  other.zip" }, "has no checksum for "+etcdFolder),
		Entry("without etcd in its archive", func() { publishEtcd(tarball("README", "")) }, "it holds no "+etcdFolder+"/etcd"),
		Entry("on a system that has none", func() { sources.Releases.OS = "darwin" }, "no official Kubernetes servers for darwin"),
	)
})
