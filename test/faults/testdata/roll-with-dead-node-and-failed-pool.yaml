seed: 22710
interleaved: true
incidents:
  - {kind: DeleteMachine, at: 1s, for: 10s, node: 23, seed: 530}
  - {kind: Roll, at: 17.75s, for: 30s, node: 34, seed: 859}
  - {kind: DeadNodeIsDeleted, at: 1.75s, for: 10s, node: 45, seed: 703}
  - {kind: KubeletStops, at: 51.5s, for: 2s, node: 32, seed: 188}
  - {kind: PoolFails, at: 5.25s, for: 2m0s, node: 32, seed: 889}
  - {kind: ShipmentsFail, at: 19.25s, for: 2s, node: 18, seed: 82}
  - {kind: PoolGrows, at: 4m0s, for: 2s, node: 14, seed: 202}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], capacity: 12Gi, labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n1, n3], size: 4Gi, usedOn: n3}
    - {name: v2, replicas: [n3, n4], size: 4Gi, usedOn: n1}
    - {name: v3, replicas: [n3, n4], access: SharedBlock, alsoUsedOn: [n4], size: 1Gi, usedOn: n3}
    - {name: v4, replicas: [n3, n1], localOnly: true, size: 2Gi, usedOn: n3}
    - {name: v5, replicas: [n1, n2], access: NFS, size: 1Gi, usedOn: n4}
