package connect_test

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/decant-project/decant/api/v1alpha1"
	"github.com/decant-project/decant/internal/connect"
	"github.com/decant-project/decant/test/pki"
)

var _ = Describe("Open", func() {
	var (
		workload   *cluster
		management client.Client
		access     v1alpha1.LinstorAccess
		ca         *pki.Authority
	)
	BeforeEach(func() {
		workload, management, access, ca = newCluster(), fake.NewClientBuilder().Build(), v1alpha1.LinstorAccess{}, newCA()
	})

	open := func(ctx context.Context) (*connect.Connection, error) {
		conn, err := connect.Open(ctx, connect.Target{Access: access, Workload: workload.config, Management: management, Namespace: "team-a"})
		if err == nil {
			DeferCleanup(conn.Close)
		}
		return conn, err
	}
	version := func(ctx context.Context) (string, error) {
		conn, err := open(ctx)
		if err != nil {
			return "", err
		}
		return versionAt(ctx, conn.URL(), conn)
	}
	failsWith := func(ctx context.Context, words string) {
		GinkgoHelper()
		_, err := version(ctx)
		Expect(err).To(MatchError(ContainSubstring(words)))
	}
	besidePolicy := func(ctx context.Context, name string, data map[string][]byte) v1alpha1.SecretReference {
		GinkgoHelper()
		Expect(management.Create(ctx, secret("team-a", name, data))).To(Succeed())
		return v1alpha1.SecretReference{Name: name}
	}

	Describe("with Piraeus's defaults and no TLS", func() {
		var server *controller
		BeforeEach(func(ctx SpecContext) { server = workload.runPlain(ctx, "m") })

		DescribeTable("forwards to the pod, and leaves nothing open", func(ctx SpecContext, noWebSocket bool) {
			workload.noWebSocket.Store(noWebSocket)
			conn := must(open(ctx))
			Expect(conn.URL()).To(Equal("http://" + serviceDNS + ":3370"))
			Expect(conn.String()).To(Equal("port-forward to Service piraeus-datastore/linstor-controller"))
			Expect(server.visits().Connections).To(BeZero())

			server.replyWith(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, strings.Repeat(" ", 1<<20), `{"version":"1.34.0"}`)
			})
			for range 3 {
				Expect(versionAt(ctx, conn.URL(), conn)).To(Equal("1.34.0"))
			}
			Expect(server.visits()).To(Equal(visits{Requests: 3, Connections: 1, Open: 1}))
			Expect(workload.secretsRead.Load()).To(BeZero())

			conn.Close()
			Eventually(server.visits).Should(HaveField("Open", 0))
			Eventually(workload.sessions.Load).Should(BeZero())
		}, Entry("over WebSocket", false), Entry("over SPDY where there is no WebSocket", true))

		It("passes over pods that are not ready, are terminating or are not the Service's", func(ctx SpecContext) {
			terminating, other := pod(piraeus, "b", corev1.ConditionTrue), pod(piraeus, "c", corev1.ConditionTrue)
			terminating.Finalizers, other.Labels = []string{"example.com/slow"}, nil
			for _, p := range []*corev1.Pod{pod(piraeus, "a", corev1.ConditionFalse), terminating, other} {
				workload.put(ctx, p)
			}
			Expect(workload.Delete(ctx, terminating)).To(Succeed())
			Expect(version(ctx)).To(Equal("1.33.3"))
		})

		It("goes on to the next pod when its pod has gone", func(ctx SpecContext) {
			conn := must(open(ctx))
			Expect(versionAt(ctx, conn.URL(), conn)).To(Equal("1.33.3"))

			Expect(workload.Delete(ctx, pod(piraeus, "m", ""))).To(Succeed())
			server.CloseClientConnections()
			Eventually(workload.sessions.Load).Should(BeZero())
			Expect(versionAt(ctx, conn.URL(), conn)).Error().To(MatchError(ContainSubstring("has no ready pod")))

			next := workload.runPlain(ctx, "n")
			Expect(versionAt(ctx, conn.URL(), conn)).To(Equal("1.33.3"))
			Expect(next.visits().Requests).To(Equal(1))
		})

		It("does not repeat a write whose reply was lost", func(ctx SpecContext) {
			conn := must(open(ctx))
			Expect(versionAt(ctx, conn.URL(), conn)).To(Equal("1.33.3"))
			server.replyWith(reset)
			Expect(conn.RoundTrip(must(http.NewRequestWithContext(ctx, http.MethodDelete, conn.URL()+"/v1/nodes/n1", nil)))).Error().To(HaveOccurred())
			Expect(server.visits().Requests).To(Equal(2))
		})

		It("closes the tunnel of a request that is given up", func(ctx SpecContext) {
			impatient, giveUp := context.WithCancel(ctx)
			defer giveUp()
			server.replyWith(func(_ http.ResponseWriter, r *http.Request) {
				giveUp()
				<-r.Context().Done()
			})
			Expect(version(impatient)).Error().To(MatchError(context.Canceled))
			Eventually(workload.sessions.Load).Should(BeZero())
		})

		It("follows a Service of another name to a named port of its pod", func(ctx SpecContext) {
			access.Service = v1alpha1.ServiceReference{Namespace: "sds", Name: "rest", Port: 80}
			workload.put(ctx, service("sds", "rest", port("metrics", 9000), corev1.ServicePort{Port: 80, TargetPort: intstr.FromString("http")}))
			workload.put(ctx, pod("sds", "p", corev1.ConditionTrue))
			failsWith(ctx, "pod p has no port named http")

			named := pod("sds", "p", corev1.ConditionTrue)
			named.Spec.Containers = []corev1.Container{{Ports: []corev1.ContainerPort{{Name: "http", ContainerPort: 8080}}}}
			workload.put(ctx, named)
			other := workload.listen("p:8080", newController(nil))
			Expect(version(ctx)).To(Equal("1.33.3"))
			Expect(other.visits().Requests).To(Equal(1))
		})

		DescribeTable("names the cause", func(ctx SpecContext, spoil func(context.Context), cause string) {
			spoil(ctx)
			failsWith(ctx, cause)
			Eventually(workload.sessions.Load).Should(BeZero())
		},
			Entry("of a missing Service", func(context.Context) { access.Service.Name = "other" },
				"no Service piraeus-datastore/other; set linstor.service or linstor.url"),
			Entry("of a missing port", func(context.Context) { access.Service.Port = 80 }, "has no port 80"),
			Entry("of a Service with no selector", func(ctx context.Context) {
				manual := service(piraeus, "linstor-controller", port("api", 3370))
				manual.Spec.Selector = nil
				workload.put(ctx, manual)
			}, "has no selector"),
			Entry("of a port that nobody listens on", func(context.Context) { workload.listeners.Clear() }, "connection refused"),
			Entry("of a lack of rights", func(context.Context) { workload.forbidForward.Store(true) },
				`port-forward to pod piraeus-datastore/m: the API server answered 403 Forbidden: User "viewer" cannot create`),
			Entry("when the policy asks for TLS, and does not fall back on plain HTTP", func(ctx context.Context) {
				access.TLSSecretRef = besidePolicy(ctx, "tls", must(ca.Issue("decant")))
			}, "has no port named secure-api;"),
		)
	})

	Describe("with Piraeus's API TLS", func() {
		var server *controller
		BeforeEach(func(ctx SpecContext) {
			workload.put(ctx, service(piraeus, "linstor-controller", port("api", 3370), port("secure-api", 3371)))
			workload.put(ctx, pod(piraeus, "m", corev1.ConditionTrue))
			workload.put(ctx, secret(piraeus, "linstor-client-tls", must(ca.Issue("operator"))))
			server = workload.listen("m:3371", newController(must(ca.Server(serviceDNS, tls.RequireAndVerifyClientCert))))
		})
		withoutCA := func(name string) map[string][]byte {
			data := must(ca.Issue(name))
			delete(data, "ca.crt")
			return data
		}

		It("uses the operator's certificate", func(ctx SpecContext) {
			Expect(version(ctx)).To(Equal("1.33.3"))
			Expect(server.visits().Client).To(Equal("operator"))
			Expect(must(open(ctx)).String()).To(HaveSuffix(", mutual TLS"))
		})

		It("prefers the policy's own certificate, and adds its token", func(ctx SpecContext) {
			access.TLSSecretRef = besidePolicy(ctx, "tls", must(ca.Issue("decant")))
			access.TokenSecretRef = besidePolicy(ctx, "token", tokenData("s3cret\n"))
			Expect(version(ctx)).To(Equal("1.33.3"))
			Expect(server.visits()).To(And(HaveField("Client", "decant"), HaveField("Authorization", "Bearer s3cret")))
			Expect(workload.secretsRead.Load()).To(BeZero())
		})

		DescribeTable("follows the LinstorCluster to a renamed Secret and a separate CA", func(ctx SpecContext, reference string) {
			workload.linstorCluster.Store(new(`{"apiTLS":{"clientSecretName":"renamed","caReference":` + reference + `}}`))
			workload.put(ctx, secret(piraeus, "renamed", withoutCA("renamed")))
			failsWith(ctx, "piraeus-datastore/trust, which does not exist")

			workload.put(ctx, secret(piraeus, "trust", map[string][]byte{"ca.crt": ca.PEM}))
			workload.put(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: piraeus, Name: "trust"}, Data: map[string]string{"bundle": string(ca.PEM)}})
			Expect(version(ctx)).To(Equal("1.33.3"))
			Expect(server.visits().Client).To(Equal("renamed"))
		}, Entry("in a Secret", `{"name":"trust"}`), Entry("in a ConfigMap", `{"kind":"ConfigMap","name":"trust","key":"bundle"}`))

		It("does without an optional CA", func(ctx SpecContext) {
			workload.linstorCluster.Store(new(`{"apiTLS":{"caReference":{"name":"trust","optional":true}}}`))
			Expect(version(ctx)).To(Equal("1.33.3"))
		})

		It("refuses a server of another CA or name, before it sends the token", func(ctx SpecContext) {
			access.TokenSecretRef = besidePolicy(ctx, "token", tokenData("s3cret"))
			for cause, config := range map[string]*tls.Config{
				"unknown authority": must(newCA().Server(serviceDNS, tls.NoClientCert)),
				"not " + serviceDNS: must(ca.Server("elsewhere", tls.NoClientCert)),
			} {
				stranger := workload.listen("m:3371", newController(config))
				failsWith(ctx, cause)
				Expect(stranger.visits().Requests).To(BeZero())
			}
		})

		It("says in the same words each time that its certificate was refused", func(ctx SpecContext) {
			data := must(newCA().Issue("stranger"))
			data["ca.crt"] = ca.PEM
			workload.put(ctx, secret(piraeus, "linstor-client-tls", data))
			messages := map[string]int{}
			for range 20 {
				_, err := version(ctx)
				messages[fmt.Sprint(err)]++
			}
			Expect(messages).To(And(HaveLen(1), HaveKey(ContainSubstring("remote error: tls:"))))
			Eventually(workload.sessions.Load).Should(BeZero())
		})

		It("says what is wrong with the Secret, and quotes none of it", func(ctx SpecContext) {
			with := func(key string, value []byte) map[string][]byte {
				data := must(ca.Issue("operator"))
				data[key] = value
				return data
			}
			for cause, data := range map[string]map[string][]byte{
				"has neither ca.crt nor tls.crt":         nil,
				"has no ca.crt":                          withoutCA("operator"),
				"is not a PEM certificate":               with("ca.crt", []byte("s3cret")),
				"are not a PEM certificate and its key":  with("tls.key", []byte("-----BEGIN s3cret-----\nAAAA\n-----END s3cret-----\n")),
				"tls.crt and tls.key of Secret piraeus-": with("tls.key", must(ca.Issue("other"))["tls.key"]),
			} {
				workload.put(ctx, secret(piraeus, "linstor-client-tls", data))
				Expect(open(ctx)).Error().To(MatchError(And(ContainSubstring(cause), Not(ContainSubstring("s3cret")))))
			}
			Expect(workload.Delete(ctx, secret(piraeus, "linstor-client-tls", nil))).To(Succeed())
			failsWith(ctx, "linstor.tlsSecretRef is not set: Secret piraeus-datastore/linstor-client-tls of the workload cluster does not exist")
		})

		It("logs no Secret at any verbosity", func(ctx SpecContext) {
			workload.put(ctx, secret(piraeus, "token", tokenData("s3cret")))
			access.TokenSecretRef = v1alpha1.SecretReference{Name: "token", Cluster: v1alpha1.WorkloadCluster}
			var logged strings.Builder
			verbose := funcr.New(func(_, line string) { logged.WriteString(line) }, funcr.Options{Verbosity: 100})
			Expect(version(logr.NewContext(ctx, verbose))).To(Equal("1.33.3"))
			Expect(logged.String()).To(ContainSubstring("PodList"), "the logger shows what client-go reads")
			for _, text := range []string{"s3cret", base64.StdEncoding.EncodeToString([]byte("s3cret")), "tls.key"} {
				Expect(logged.String()).NotTo(ContainSubstring(text))
			}
		})
	})

	Describe("with a url", func() {
		var server *controller
		BeforeEach(func(ctx SpecContext) {
			server = newController(must(ca.Server("127.0.0.1", tls.VerifyClientCertIfGiven)))
			access = v1alpha1.LinstorAccess{URL: server.URL + "/", TLSSecretRef: besidePolicy(ctx, "ca", map[string][]byte{"ca.crt": ca.PEM})}
			workload.put(ctx, secret(piraeus, "linstor-client-tls", must(ca.Issue("operator"))))
		})

		It("needs neither cluster for plain HTTP", func(ctx SpecContext) {
			conn := must(connect.Open(ctx, connect.Target{Access: v1alpha1.LinstorAccess{URL: newController(nil).URL}}))
			defer conn.Close()
			Expect(versionAt(ctx, conn.URL(), conn)).To(Equal("1.33.3"))
		})

		It("uses a Secret of the workload cluster only when the policy names it", func(ctx SpecContext) {
			Expect(version(ctx)).To(Equal("1.33.3"))
			Expect(server.visits()).To(And(HaveField("Client", ""), HaveField("Authorization", "")))
			access.TLSSecretRef = v1alpha1.SecretReference{}
			failsWith(ctx, "unknown authority")
			Expect(workload.secretsRead.Load()).To(BeZero())

			access.TLSSecretRef = v1alpha1.SecretReference{Name: "linstor-client-tls", Cluster: v1alpha1.WorkloadCluster}
			Expect(version(ctx)).To(Equal("1.33.3"))
			Expect(server.visits().Client).To(Equal("operator"))
		})

		It("looks in no other namespace of either cluster", func(ctx SpecContext) {
			Expect(management.Create(ctx, secret("team-b", "theirs", tokenData("s3cret")))).To(Succeed())
			access.TokenSecretRef = v1alpha1.SecretReference{Name: "theirs"}
			failsWith(ctx, "Secret team-a/theirs of the management cluster does not exist")

			workload.put(ctx, secret("team-b", "theirs", tokenData("s3cret")))
			access.Service.Namespace, access.TokenSecretRef.Cluster = "team-b", v1alpha1.WorkloadCluster
			failsWith(ctx, "Secret piraeus-datastore/theirs of the workload cluster does not exist")
			access.TokenSecretRef.Name = "../../team-b/secrets/theirs"
			failsWith(ctx, "invalid resource name")
			Expect(server.visits().Requests).To(BeZero())
		})

		It("refuses what is not a LINSTOR token", func(ctx SpecContext) {
			access.TokenSecretRef = besidePolicy(ctx, "kubeconfig", map[string][]byte{"value": []byte("s3cret")})
			failsWith(ctx, `has no key "token"`)
			access.TokenSecretRef = besidePolicy(ctx, "lines", tokenData("s3cret\nmore"))
			failsWith(ctx, "is not one word")

			account := secret("team-a", "account", tokenData("s3cret"))
			account.Type = corev1.SecretTypeServiceAccountToken
			Expect(management.Create(ctx, account)).To(Succeed())
			access.TokenSecretRef.Name = account.Name
			failsWith(ctx, "is a service account's")
			Expect(server.visits().Requests).To(BeZero())
		})

		It("sends the token neither in the clear nor to another address", func(ctx SpecContext) {
			plain := newController(nil)
			access.TokenSecretRef = besidePolicy(ctx, "token", tokenData("s3cret"))
			Expect(versionAt(ctx, plain.URL, must(open(ctx)))).Error().To(MatchError(ContainSubstring("carries no request to")))
			access.URL, access.TLSSecretRef = plain.URL, v1alpha1.SecretReference{}
			failsWith(ctx, "need an https address")
			Expect(plain.visits().Connections).To(BeZero())
		})

		It("does not repeat a password in the address", func(ctx SpecContext) {
			access.URL = strings.Replace(server.URL, "//", "//me:s3cret@", 1)
			Expect(open(ctx)).Error().To(MatchError(And(ContainSubstring("no credentials"), Not(ContainSubstring("s3cret")))))
		})

		It("keeps secrets out of an error that comes with a success", func(ctx SpecContext) {
			server.replyWith(func(w http.ResponseWriter, _ *http.Request) {
				fmt.Fprint(w, `[{"name":"n1","reports":[{"ret_code":-1,"message":"new-peer --shared-secret=a+b/c= failed"}]}]`)
			})
			connection, err := open(ctx)
			Expect(err).NotTo(HaveOccurred())
			request, err := http.NewRequestWithContext(ctx, http.MethodGet, connection.URL()+"/v1/view/storage-pools", http.NoBody)
			Expect(err).NotTo(HaveOccurred())
			reply, err := connection.RoundTrip(request)
			Expect(err).NotTo(HaveOccurred())
			defer reply.Body.Close()
			Expect(io.ReadAll(reply.Body)).To(MatchJSON(`[{"name":"n1","reports":[{"ret_code":-1,"message":"new-peer --shared-secret=[redacted] failed"}]}]`))
		})

		DescribeTable("keeps secrets out of an error", func(ctx SpecContext, status int, message, shown string) {
			access.TokenSecretRef = besidePolicy(ctx, "token", tokenData("s3cret"))
			server.replyWith(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/login?token=s3cret")
				w.WriteHeader(status)
				fmt.Fprintf(w, `[{"ret_code":-1,"message":%q}]`, message)
			})
			failsWith(ctx, shown)
		},
			Entry("that quotes the token", http.StatusUnauthorized, "s3cret is unknown", "401 Unauthorized: [redacted] is unknown"),
			Entry("that redirects with it", http.StatusFound, "", "/login?token=[redacted]"),
			Entry("that quotes drbdsetup", http.StatusInternalServerError, "new-peer --shared-secret=a+b/c= --protocol=C", "--shared-secret=[redacted] --protocol=C"),
			Entry("that quotes a resource file", http.StatusInternalServerError, `shared-secret   "a+b/c=";`, `shared-secret "[redacted]";`),
		)
	})
})
