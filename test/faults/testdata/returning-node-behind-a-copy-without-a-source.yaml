interleaved: false
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 10s, node: 31, seed: 391}
  - {kind: NodeIsMaintained, at: 4.75s, for: 10s, node: 42, seed: 806}
  - {kind: ScaleDown, at: 1.25s, for: 2s, node: 2, seed: 732}
  - {kind: DeleteDeadMachine, at: 16s, for: 30s, node: 15, seed: 940}
  - {kind: PoolFails, at: 0s, for: 2m0s, node: 54, seed: 501}
  - {kind: LinstorMisanswers, at: 2s, for: 2m0s, node: 13, seed: 495}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, labels: {topology.kubernetes.io/zone: a}, nodes: [n1, n2, n3, n4], thick: true}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n4, n2], size: 1Gi, usedOn: n2}
    - {name: v2, localOnly: true, replicas: [n4], size: 4Gi}
    - {name: v4, access: SharedBlock, localOnly: true, replicas: [n4, n2], size: 1Gi}
