package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/decant-project/decant/test/lab"
	"github.com/decant-project/decant/test/lab/controlplane"
	"github.com/decant-project/decant/test/world"
)

// describeAdmission adds specs that change nothing, and so can share the lab of others.
func describeAdmission(shared func() *lab.Lab) {
	submit := func(ctx SpecContext, spec string) error {
		GinkgoHelper()
		policy := &unstructured.Unstructured{}
		Expect(yaml.Unmarshal([]byte(`
apiVersion: decant.cluster.x-k8s.io/v1alpha1
kind: EvacuationPolicy
metadata: {namespace: default, name: candidate}
spec: {`+spec+`}`), policy)).To(Succeed())
		return shared().Management.Client.Create(ctx, policy, client.DryRunAll)
	}

	Describe("the API server", func() {
		It("accepts every sample in the README, the docs and config", func(ctx SpecContext) {
			samples := findSamples()
			Expect(samples).To(ContainElements(HaveField("File", "docs/install.md"), HaveField("File", HavePrefix("config/samples/"))))
			c := shared().Management.Client
			for _, s := range samples {
				// Samples name namespaces that the lab does not have. A kind without one ignores this.
				if s.Object.GetNamespace() != controlplane.ManagerNamespace {
					s.Object.SetNamespace(world.Namespace)
				}
				// Apply refuses unknown fields, and takes objects that are installed already.
				err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(s.Object), client.DryRunAll, client.FieldOwner("samples"), client.ForceOwnership)
				Expect(err).NotTo(HaveOccurred(), "%s %s in %s", s.Object.GetKind(), s.Object.GetName(), s.File)
			}
		})

		It("refuses a policy without a clusterSelector", func(ctx SpecContext) {
			Expect(submit(ctx, "paused: true")).To(MatchError(MatchRegexp(`spec.clusterSelector: .*set either clusterSelector or local; clusterSelector: \{\}`)))
		})

		DescribeTable("accepts", func(ctx SpecContext, fields string) {
			Expect(submit(ctx, "clusterSelector: {}, "+fields)).To(Succeed())
		},
			EntryDescription("{%s}"),
			Entry(nil, ""),
			Entry(nil, "maxConcurrentEvacuations: 0, maxConcurrentSyncs: 0, maxConcurrentSyncsPerNode: 0"),
			Entry(nil, "maxConcurrentEvacuations: 100%"),
			Entry(nil, "maxConcurrentEvacuations: '2', maxUnavailable: '0'"),
			Entry(nil, "windows: [{schedule: '0 22 * * 7', duration: 6h, timeZone: Europe/Vienna}, {schedule: ' */15 1-3 1,15 JAN-jun Fri-Sun ', duration: 1m}]"),
			Entry(nil, "windows: [{schedule: '0 22 ? * 1-5/2', duration: 6h, timeZone: ' UTC '}, {schedule: '05 09 * * *', duration: 1h, timeZone: ''}]"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: [KernelDeadlock, ' Ready = unknown , 1h30m ']}]}"),
			Entry(nil, "gates: [{name: a, alerts: {url: 'https://example.com/prometheus/'}}, {name: b, for: 0s, alerts: {service: {namespace: c, name: d}}}]"),
			Entry(nil, "offlineGracePeriod: 1h30m, attachedVolumeReattachTimeout: 0s"),
			Entry(nil, "machineSelector: {matchExpressions: [{key: disks, operator: Exists}]}"),
			Entry(nil, "linstor: {url: 'https://linstor.example.com:3371/'}"),
			Entry(nil, "linstor: {url: 'https://linstor.example.com', tlsSecretRef: {name: a.b}, tokenSecretRef: {name: c, cluster: Workload}}"),
			Entry(nil, "linstor: {service: {namespace: linbit-sds, name: api, port: 443}, tlsSecretRef: {name: a}}"),
		)

		DescribeTable("says what to write", func(ctx SpecContext, fields, advice string) {
			Expect(submit(ctx, "clusterSelector: {}, "+fields)).To(MatchError(ContainSubstring(advice)))
		},
			EntryDescription("for {%s}: %s"),
			Entry(nil, "windows: [{schedule: '22:00', duration: 1h}]", "'0 22 * * mon-fri' for 22:00"),
			Entry(nil, "windows: [{schedule: '0 22 * * mon-fry', duration: 1h}]", "the fifth field is the day of the week"),
			Entry(nil, "windows: [{schedule: '0 25 * * *', duration: 1h}]", "the second field is the hour"),
			Entry(nil, "windows: [{schedule: '0 22 * * *', duration: 0s}]", "more than 0s"),
			Entry(nil, "windows: [{schedule: '0 22 * * *', duration: 1h, timeZone: Europe/Viena}]", "such as Europe/Vienna"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: [NotReady]}]}", "write Ready=False,DURATION"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: [Ready]}]}", "matches every healthy node"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: [KernelDeadlock,5m]}]}", "with the quotes"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: ['Ready!=True,5m']}]}", "must be TYPE or"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: ['Ready=Unknown,1d']}]}", "no unit for days"),
			Entry(nil, "windows: [{schedule: '*/0 * * * *', duration: 1h}]", "the first field is the minute"),
			Entry(nil, "maintenanceExpiry: 2d", "no unit for days"),
			Entry(nil, "gates: [{name: a}]", "set either objects or alerts"),
			Entry(nil, "gates: [{name: a, alerts: {}}]", "set either url or service"),
			Entry(nil, "gates: [{name: a, alerts: {url: 'prometheus:9090'}}]", "must be http://HOST"),
			Entry(nil, "gates: [{name: a, objects: {apiVersion: v1, kind: Secret, expression: 'true'}}]", "a gate reads no Secrets"),
		)

		DescribeTable("refuses", func(ctx SpecContext, fields, named string) {
			Expect(submit(ctx, "clusterSelector: {}, "+fields)).To(And(
				MatchError(apierrors.IsInvalid, "IsInvalid"), MatchError(ContainSubstring(named+":"))))
		},
			EntryDescription("{%s} and names %s"),
			Entry(nil, "maxConcurrentEvacuations: -1", "spec.maxConcurrentEvacuations"),
			Entry(nil, "maxConcurrentEvacuations: 150%", "spec.maxConcurrentEvacuations"),
			Entry(nil, "maxConcurrentEvacuations: two", "spec.maxConcurrentEvacuations"),
			Entry(nil, "maxConcurrentSyncs: -1", "spec.maxConcurrentSyncs"),
			Entry(nil, "maxConcurrentSyncsPerNode: -1", "spec.maxConcurrentSyncsPerNode"),
			Entry(nil, "minReplicas: 0", "spec.minReplicas"),
			Entry(nil, "offlineGracePeriod: 5 minutes", "spec.offlineGracePeriod"),
			Entry(nil, "offlineGracePeriod: 9999999999h", "spec.offlineGracePeriod"),
			Entry(nil, "attachedVolumeReattachTimeout: -5m", "spec.attachedVolumeReattachTimeout"),
			Entry(nil, "unattachedVolumeAttachTimeout: 1d", "spec.unattachedVolumeAttachTimeout"),
			Entry(nil, "snapshots: Keep", "spec.snapshots"),
			Entry(nil, "local: true", "spec.clusterSelector"),
			Entry(nil, "maxUnavailable: 110%", "spec.maxUnavailable"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: []}]}", "spec.triggers.rules[0].conditions"),
			Entry(nil, "triggers: {rules: [{name: a, conditions: [Ready=Unknown]}]}", "spec.triggers.rules[0].conditions[0]"),
			Entry(nil, "windows: [{schedule: '0 3 * * *', duration: 1d}]", "spec.windows[0].duration"),
			Entry(nil, "machineSelector: {matchExpressions: [{key: disks, operator: In}]}", "spec.machineSelector"),
			Entry(nil, "linstor: {url: 'linstor.example.com:3370'}", "spec.linstor.url"),
			Entry(nil, "linstor: {url: 'http://me:secret@linstor.example.com'}", "spec.linstor.url"),
			Entry(nil, "linstor: {url: 'http://linstor.example.com', disabled: true}", "spec.linstor"),
			Entry(nil, "linstor: {tokenSecretRef: {name: a}, disabled: true}", "spec.linstor"),
			Entry(nil, "linstor: {url: 'https://linstor.example.com', service: {namespace: kube-system}}", "spec.linstor"),
			Entry(nil, "linstor: {url: 'http://linstor.example.com', tokenSecretRef: {name: a}}", "spec.linstor"),
			Entry(nil, "linstor: {service: {namespace: a/b}}", "spec.linstor.service.namespace"),
			Entry(nil, "linstor: {service: {port: 70000}}", "spec.linstor.service.port"),
			Entry(nil, "linstor: {tlsSecretRef: {name: other/secret}}", "spec.linstor.tlsSecretRef.name"),
			Entry(nil, "linstor: {tlsSecretRef: {cluster: Workload}}", "spec.linstor.tlsSecretRef.name"),
			Entry(nil, "linstor: {tokenSecretRef: {name: a, cluster: Other}}", "spec.linstor.tokenSecretRef.cluster"),
		)
	})
}
