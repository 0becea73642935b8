seed: 2008703
interleaved: true
incidents:
  - {kind: DeleteUndrainedMachine, at: 1s, for: 2m0s, node: 10, seed: 713}
  - {kind: DeleteDeadMachine, at: 40.5s, for: 2m0s, node: 55, seed: 383}
  - {kind: LinstorSeemsEmpty, at: 1s, for: 10s, node: 50, seed: 289}
  - {kind: LinksAreCut, at: 16s, for: 30s, node: 50, seed: 629}
  - {kind: WorkloadsStopAfterAMove, at: 3s, for: 2s, node: 18, seed: 860}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.33.3
  pools:
    - {name: a, nodes: [n1, n2, n3], labels: {topology.kubernetes.io/zone: a}, cordoned: [n1], reuseNodeNames: true}
  volumes:
    - {name: v1, size: 4Gi, replicas: [n3, n2], usedOn: n3, access: SharedBlock, alsoUsedOn: [n2]}
    - {name: v2, size: 1Gi, replicas: [n3, n2], usedOn: n2, localOnly: true}
    - {name: v3, size: 1Gi, replicas: [n3, n1], usedOn: n1}
    - {name: v4, size: 2Gi, replicas: [n1], usedOn: n1}
