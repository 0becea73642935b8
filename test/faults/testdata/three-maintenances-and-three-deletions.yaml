seed: 507
interleaved: false
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 2m0s, node: 55, seed: 131}
  - {kind: NodeIsMaintained, at: 6.75s, for: 30s, node: 19, seed: 21}
  - {kind: NodeIsMaintained, at: 1m25s, for: 2s, node: 35, seed: 157}
  - {kind: NodeIsMaintained, at: 12.25s, for: 2m0s, node: 5, seed: 765}
  - {kind: DeleteUndrainedMachine, at: 1m18.5s, for: 2m0s, node: 58, seed: 504}
  - {kind: DeleteDrainedMachine, at: 500ms, for: 2s, node: 14, seed: 25}
  - {kind: CacheGoesStale, at: 4.75s, for: 2m0s, node: 31, seed: 656}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n4], access: SharedBlock, size: 2Gi, usedOn: n4}
    - {name: v2, replicas: [n2], localOnly: true, size: 2Gi, usedOn: n2}
    - {name: v3, replicas: [n5, n4, n1], size: 1Gi, usedOn: n4}
