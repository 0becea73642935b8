seed: 48236
interleaved: false
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 30s, node: 20, seed: 959}
  - {kind: DeleteDrainedMachine, at: 9s, for: 2m0s, node: 29, seed: 641}
  - {kind: ClusterIsPaused, at: 1.5s, for: 10s, node: 51, seed: 314}
  - {kind: DeadNodeIsDeleted, at: 7.25s, for: 2s, node: 27, seed: 211}
  - {kind: RequestsAreRefused, at: 3.75s, for: 30s, node: 5, seed: 27}
  - {kind: PoolGrows, at: 4m0s, for: 2s, node: 55, seed: 689}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0, reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n1, n4, n3], size: 1Gi}
    - {name: v2, replicas: [n2], localOnly: true, size: 1Gi, usedOn: n2}
    - {name: v3, replicas: [n4, n2], podOf: v2, size: 4Gi}
