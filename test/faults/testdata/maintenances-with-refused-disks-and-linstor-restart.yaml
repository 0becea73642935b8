seed: 1225
interleaved: false
incidents:
  - {kind: NodeIsMaintained, at: 1s, for: 2s, node: 0, seed: 127}
  - {kind: RequestIsWithdrawn, at: 1s, for: 10s, node: 23, seed: 376}
  - {kind: NodeIsMaintained, at: 1.25s, for: 2m0s, node: 24, seed: 413}
  - {kind: TriggerFires, at: 1m14s, for: 2s, node: 41, seed: 684}
  - {kind: NodeRefusesDisks, at: 6.5s, for: 2s, node: 16, seed: 372}
  - {kind: LinstorRestarts, at: 15s, for: 10s, node: 46, seed: 888}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3, n1], annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}, reclaimPolicy: Retain, size: 2Gi, usedOn: n3}
