seed: 47466
interleaved: true
incidents:
  - {kind: DeleteMachine, at: 1s, for: 2m0s, node: 38, seed: 718}
  - {kind: NodeIsMaintained, at: 1m24s, for: 2s, node: 5, seed: 316}
  - {kind: NodeIsMaintained, at: 4.75s, for: 30s, node: 27, seed: 351}
  - {kind: TriggerFires, at: 43.5s, for: 2m0s, node: 44, seed: 547}
  - {kind: Roll, at: 11.25s, for: 2m0s, node: 29, seed: 623}
  - {kind: DeleteUndrainedMachine, at: 13s, for: 30s, node: 10, seed: 682}
  - {kind: RepliesAreLost, at: 16.75s, for: 10s, node: 20, seed: 210}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2, n3], labels: {topology.kubernetes.io/zone: b}}
    - {name: c, nodes: [n4], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: c}, thick: true}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n2, n3, n1], size: 2Gi, usedOn: n2}
    - {name: v2, replicas: [n2, n1], podOf: v1, size: 4Gi}
    - {name: v3, replicas: [n2, n1, n3], size: 2Gi, usedOn: n3}
    - {name: v4, replicas: [n3], annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, replicasOnDifferent: [topology.kubernetes.io/zone], size: 1Gi, usedOn: n3}
