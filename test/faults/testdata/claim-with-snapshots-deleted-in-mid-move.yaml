seed: 45124
interleaved: false
incidents:
  - {kind: DeleteUndrainedMachine, at: 1s, for: 30s, node: 46, seed: 513}
  - {kind: NodeIsMaintained, at: 4.5s, for: 2m0s, node: 52, seed: 398}
  - {kind: TriggerFires, at: 24.5s, for: 2m0s, node: 25, seed: 347}
  - {kind: NodeIsMaintained, at: 250ms, for: 30s, node: 51, seed: 198}
  - {kind: ClaimIsDeleted, at: 2.75s, for: 2m0s, node: 21, seed: 997}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], cordoned: [n1], labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3], size: 1Gi, usedOn: n1}
    - {name: v2, replicas: [n1, n2], size: 1Gi, snapshots: [daily, weekly]}
    - {name: v3, replicas: [n2], size: 4Gi, snapshots: [daily]}
