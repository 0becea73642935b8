interleaved: false
incidents:
  - {kind: NodeIsMaintained, at: 1s, for: 2s, node: 14, seed: 591}
  - {kind: DeleteDeadMachine, at: 5.5s, for: 2m0s, node: 52, seed: 381}
  - {kind: Roll, at: 4.75s, for: 2m0s, node: 24, seed: 374}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0, nodes: [n1, n2, n3, n4], reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, localOnly: true, replicas: [n1, n3], size: 1Gi, usedOn: n1}
