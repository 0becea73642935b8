interleaved: true
incidents:
  - {kind: NodeIsMaintained, at: 1m26.75s, for: 2s, node: 8, seed: 905}
  - {kind: DeleteDeadMachine, at: 3.5s, for: 30s, node: 22, seed: 259}
  - {kind: LinksStayCut, at: 0s, for: 2m0s, node: 7, seed: 924}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, capacity: 12Gi, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, nodes: [n1, n2, n3, n4]}
  syncRate: 1Gi
  volumes:
    - {name: v2, localOnly: true, replicas: [n4, n3], size: 4Gi, snapshots: [daily]}
