seed: 417
interleaved: true
incidents:
  - {kind: DeleteUndrainedMachine, at: 1s, for: 10s, node: 7, seed: 155}
  - {kind: TriggerFires, at: 4.5s, for: 2m0s, node: 36, seed: 402}
  - {kind: DeleteDrainedMachine, at: 1m7.5s, for: 2m0s, node: 41, seed: 155}
  - {kind: Roll, at: 17s, for: 2m0s, node: 58, seed: 720}
  - {kind: ClusterIsPaused, at: 38.75s, for: 10s, node: 47, seed: 974}
  - {kind: ClusterIsPaused, at: 1m1.25s, for: 2s, node: 6, seed: 317}
  - {kind: LinstorSeemsEmpty, at: 2.75s, for: 2s, node: 33, seed: 356}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2, n3, n4], capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n4, n3], size: 4Gi, snapshots: [daily]}
    - {name: v2, replicas: [n4], localOnly: true, size: 1Gi, usedOn: n4}
