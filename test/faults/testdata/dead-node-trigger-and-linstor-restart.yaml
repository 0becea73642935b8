seed: 52317
interleaved: true
incidents:
  - {kind: DeleteMachine, at: 1s, for: 10s, node: 32, seed: 348}
  - {kind: TriggerFires, at: 32.75s, for: 30s, node: 17, seed: 546}
  - {kind: LinstorRestarts, at: 1.25s, for: 10s, node: 1, seed: 684}
  - {kind: PodsRestart, at: 1m21.25s, for: 2s, node: 33, seed: 907}
  - {kind: DeadNodeIsDeleted, at: 16s, for: 2m0s, node: 36, seed: 804}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, maxSurge: 0}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n1, n3], size: 2Gi, usedOn: n1}
    - {name: v2, replicas: [n2], size: 2Gi}
    - {name: v3, replicas: [n1, n3, n2], size: 2Gi, snapshots: [daily, weekly], usedOn: n1}
    - {name: v4, replicas: [n3], access: NFS, size: 1Gi, usedOn: n2}
