seed: 22912
interleaved: true
incidents:
  - {kind: ScaleDown, at: 1s, for: 2s, node: 34, seed: 681}
  - {kind: NodeIsMaintained, at: 6.5s, for: 10s, node: 30, seed: 308}
  - {kind: NodeIsMaintained, at: 1s, for: 2m0s, node: 13, seed: 56}
  - {kind: NodeIsMaintained, at: 17s, for: 30s, node: 56, seed: 0}
  - {kind: Roll, at: 18s, for: 2m0s, node: 16, seed: 439}
  - {kind: CopiesGoWrong, at: 1.75s, for: 30s, node: 3, seed: 362}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0}
    - {name: b, nodes: [n3, n4], labels: {topology.kubernetes.io/zone: b}}
    - {name: c, nodes: [n5], labels: {topology.kubernetes.io/zone: c}}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n3], size: 4Gi, snapshots: [daily], usedOn: n1}
    - {name: v2, replicas: [n2], localOnly: true, size: 2Gi, usedOn: n2}
    - {name: v3, replicas: [n3, n1], podOf: v1, size: 4Gi}
    - {name: v4, replicas: [n4], localOnly: true, replicasOnSame: [topology.kubernetes.io/zone], size: 4Gi}
