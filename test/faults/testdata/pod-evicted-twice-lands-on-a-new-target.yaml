interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 250ms, for: 10s, node: 5, seed: 672}
  - {kind: DeleteDrainedMachine, at: 3.25s, for: 2s, node: 57, seed: 925}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true}
    - {name: b, nodes: [n3], labels: {topology.kubernetes.io/zone: b}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3], replicasOnSame: [topology.kubernetes.io/zone], size: 1Gi, usedOn: n3}
