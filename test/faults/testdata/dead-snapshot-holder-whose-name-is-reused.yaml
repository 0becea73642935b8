interleaved: true
incidents:
  - {kind: Roll, at: 1s, for: 2s, node: 25, seed: 214}
  - {kind: DeleteUndrainedMachine, at: 13.5s, for: 2m0s, node: 57, seed: 238}
  - {kind: DeleteDeadMachine, at: 2.75s, for: 2s, node: 28, seed: 299}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, nodes: [n1, n2, n3, n4], reuseNodeNames: true}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n2, n3, n1], size: 2Gi, snapshots: [daily], usedOn: n2}
    - {name: v2, replicas: [n2, n1], size: 1Gi}
