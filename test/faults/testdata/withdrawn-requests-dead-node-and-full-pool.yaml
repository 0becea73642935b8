seed: 3806
interleaved: false
incidents:
  - {kind: NodeIsMaintained, at: 1s, for: 2s, node: 11, seed: 855}
  - {kind: RequestIsWithdrawn, at: 4.25s, for: 30s, node: 55, seed: 594}
  - {kind: RequestIsWithdrawn, at: 21.75s, for: 2m0s, node: 51, seed: 233}
  - {kind: RequestIsWithdrawn, at: 7.25s, for: 2s, node: 13, seed: 491}
  - {kind: DeleteMachine, at: 21s, for: 10s, node: 14, seed: 24}
  - {kind: DeleteDeadMachine, at: 2.75s, for: 10s, node: 55, seed: 596}
  - {kind: LinstorRestarts, at: 10.75s, for: 10s, node: 42, seed: 35}
  - {kind: PolicyIsPaused, at: 2.75s, for: 2s, node: 3, seed: 412}
  - {kind: RecordsAreDeleted, at: 1s, for: 10s, node: 50, seed: 382}
  - {kind: PoolFillsUp, at: 33.25s, for: 2m0s, node: 43, seed: 468}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], cordoned: [n1], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}, thick: true}
    - {name: b, nodes: [n3, n4, n5], cordoned: [n4], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}}
  syncRate: 256Mi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n2, n1], size: 4Gi}
    - {name: v2, replicas: [n3], annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}, reclaimPolicy: Retain, size: 1Gi, snapshots: [daily]}
    - {name: v3, replicas: [n1, n2], localOnly: true, size: 1Gi, usedOn: n1}
