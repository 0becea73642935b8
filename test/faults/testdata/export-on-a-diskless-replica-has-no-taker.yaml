seed: 2004805
incidents:
  - {kind: DeleteUndrainedMachine, at: 1s, for: 30s, node: 35, seed: 135}
  - {kind: KubeletStops, at: 1.25s, for: 10s, node: 15, seed: 78}
  - {kind: ShipmentsFail, at: 15.25s, for: 30s, node: 14, seed: 729}
  - {kind: PoolFillsUp, at: 2.75s, for: 2s, node: 57, seed: 913}
  - {kind: PoolFails, at: 23.5s, for: 30s, node: 27, seed: 307}
  - {kind: PoolGrows, at: 4m0s, for: 10s, node: 17, seed: 448}
  - {kind: PodsKeepRestarting, at: 0s, for: 2s, node: 33, seed: 10}
  - {kind: WorkloadsStopAfterAMove, at: 0s, for: 2m0s, node: 15, seed: 614}
world:
  syncRate: 256Mi
  policy: {maxConcurrentEvacuations: 0, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Move}
  linstorVersion: 1.34.0
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}, cordoned: [n2], thick: true}
    - {name: b, nodes: [n3, n4], labels: {topology.kubernetes.io/zone: b}, healthCheck: {unhealthyAfter: 1m0s}}
    - {name: c, nodes: [n5], labels: {topology.kubernetes.io/zone: c}}
  volumes:
    - {name: v1, size: 1Gi, replicas: [n2], usedOn: n2, daemonSet: true, replicasOnDifferent: [topology.kubernetes.io/zone]}
    - {name: v2, size: 4Gi, replicas: [n4, n3], usedOn: n4, replicasOnSame: [topology.kubernetes.io/zone]}
    - {name: v3, size: 2Gi, replicas: [n4, n5], podOf: v2, replicasOnDifferent: [topology.kubernetes.io/zone]}
    - {name: v4, size: 1Gi, replicas: [n1], usedOn: n4, access: NFS, replicasOnDifferent: [topology.kubernetes.io/zone]}
