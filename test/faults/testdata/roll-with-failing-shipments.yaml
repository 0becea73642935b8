seed: 8291
interleaved: false
incidents:
  - {kind: Roll, at: 1s, for: 10s, node: 8, seed: 282}
  - {kind: DeleteDrainedMachine, at: 7.25s, for: 10s, node: 59, seed: 27}
  - {kind: DeleteDrainedMachine, at: 1m8s, for: 2m0s, node: 18, seed: 7}
  - {kind: ShipmentsFail, at: 53.75s, for: 2m0s, node: 52, seed: 635}
  - {kind: PolicyIsPaused, at: 27s, for: 30s, node: 59, seed: 305}
  - {kind: ClaimIsDeleted, at: 38.5s, for: 2m0s, node: 50, seed: 733}
  - {kind: LinstorMisanswers, at: 40s, for: 2m0s, node: 58, seed: 700}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true}
    - {name: b, nodes: [n4], labels: {topology.kubernetes.io/zone: b}}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n2, n4], replicasOnDifferent: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n4}
    - {name: v2, replicas: [n1], replicasOnSame: [topology.kubernetes.io/zone], size: 1Gi, snapshots: [daily, weekly]}
    - {name: v3, replicas: [n1, n3], noPV: true, size: 2Gi, snapshots: [daily]}
    - {name: v4, replicas: [n4, n1], localOnly: true, replicasOnDifferent: [topology.kubernetes.io/zone], size: 4Gi, usedOn: n4}
    - {name: v5, replicas: [n4, n1], size: 1Gi, usedOn: n3}
