seed: 9379
interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 10s, node: 16, seed: 16}
  - {kind: TriggerFires, at: 250ms, for: 30s, node: 3, seed: 910}
  - {kind: PoolFails, at: 250ms, for: 30s, node: 34, seed: 258}
  - {kind: RepliesAreLost, at: 8.25s, for: 10s, node: 50, seed: 372}
  - {kind: CacheGoesStale, at: 750ms, for: 10s, node: 10, seed: 471}
  - {kind: CacheGoesStale, at: 6.5s, for: 2m0s, node: 32, seed: 884}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n2], size: 2Gi, usedOn: n2}
    - {name: v2, replicas: [n2, n3], size: 1Gi, snapshots: [daily], usedOn: n2}
    - {name: v3, replicas: [n3, n1], localOnly: true, size: 1Gi, usedOn: n3}
