seed: 9419
interleaved: false
incidents:
  - {kind: DeleteMachine, at: 1s, for: 10s, node: 45, seed: 978}
  - {kind: RequestIsWithdrawn, at: 1m9.25s, for: 30s, node: 42, seed: 957}
  - {kind: DeleteMachine, at: 2s, for: 30s, node: 13, seed: 764}
  - {kind: VolumeGrows, at: 3.75s, for: 2s, node: 17, seed: 502}
  - {kind: PolicyIsPaused, at: 1m6.25s, for: 10s, node: 43, seed: 397}
  - {kind: RepliesAreLost, at: 53.25s, for: 2m0s, node: 26, seed: 439}
  - {kind: WorkloadIsCutOff, at: 3.5s, for: 30s, node: 19, seed: 339}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}}
  syncRate: 256Mi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n4, n3], localOnly: true, size: 1Gi, usedOn: n3}
    - {name: v2, replicas: [n1, n2, n4], size: 1Gi}
    - {name: v3, replicas: [n3, n1], annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}, size: 1Gi, usedOn: n2}
    - {name: v4, replicas: [n4, n3, n1], size: 1Gi}
    - {name: v5, replicas: [n3, n1], annotations: {linstor.csi.linbit.com/evacuation-action: None}, localOnly: true, size: 2Gi, usedOn: n3}
