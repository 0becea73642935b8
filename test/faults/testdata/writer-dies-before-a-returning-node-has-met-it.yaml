interleaved: true
incidents:
  - {kind: NodeIsRebootedLate, at: 49.25s, for: 2m0s, node: 17, seed: 293}
  - {kind: NodeIsMaintained, at: 750ms, for: 2s, node: 34, seed: 610}
  - {kind: NodeDies, at: 53s, for: 30s, node: 31, seed: 431}
  - {kind: LinksAreCut, at: 0s, for: 2m0s, node: 6, seed: 963}
world:
  linstorVersion: 1.33.3
  noAffinityController: true
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 1, minReplicas: 2, offlineGracePeriod: 20s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0, nodes: [n1, n2, n3, n4]}
  syncRate: 1Gi
  volumes:
    - {name: v3, replicas: [n4, n3], size: 2Gi, usedOn: n4}
