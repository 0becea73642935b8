seed: 48698
interleaved: false
incidents:
  - {kind: Roll, at: 1s, for: 2m0s, node: 0, seed: 64}
  - {kind: TriggerFires, at: 13.5s, for: 30s, node: 22, seed: 244}
  - {kind: NodeIsMaintained, at: 1m18s, for: 10s, node: 57, seed: 316}
  - {kind: RequestIsWithdrawn, at: 3.5s, for: 2m0s, node: 49, seed: 264}
  - {kind: DeleteDeadMachine, at: 1m5.25s, for: 30s, node: 10, seed: 875}
  - {kind: ScaleDown, at: 9.25s, for: 10s, node: 39, seed: 881}
  - {kind: LinstorSeemsEmpty, at: 8.25s, for: 30s, node: 33, seed: 900}
  - {kind: SatelliteStops, at: 1m13.25s, for: 30s, node: 25, seed: 368}
  - {kind: PolicyIsPaused, at: 3.5s, for: 2m0s, node: 6, seed: 3}
  - {kind: DeadNodeIsDeleted, at: 1m8.75s, for: 2s, node: 42, seed: 129}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true, thick: true}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n3], noDRBD: true, size: 4Gi}
