seed: 20863
interleaved: false
incidents:
  - {kind: Roll, at: 1s, for: 30s, node: 4, seed: 78}
  - {kind: ScaleDown, at: 19.25s, for: 2s, node: 3, seed: 775}
  - {kind: DeleteMachine, at: 1s, for: 30s, node: 43, seed: 57}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n1], size: 4Gi, snapshots: [daily], usedOn: n2}
    - {name: v2, replicas: [n1, n2], size: 4Gi, usedOn: n2}
    - {name: v3, replicas: [n1, n3], localOnly: true, size: 4Gi, usedOn: n1}
    - {name: v4, replicas: [n2], size: 2Gi}
