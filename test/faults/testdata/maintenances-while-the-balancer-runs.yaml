seed: 32706
interleaved: false
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 10s, node: 40, seed: 56}
  - {kind: RequestIsWithdrawn, at: 2.75s, for: 2m0s, node: 41, seed: 990}
  - {kind: NodeIsMaintained, at: 28.75s, for: 2m0s, node: 55, seed: 577}
  - {kind: NodeIsMaintained, at: 3.25s, for: 2m0s, node: 3, seed: 910}
  - {kind: BalancerRuns, at: 9.5s, for: 30s, node: 6, seed: 152}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], cordoned: [n1], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n2, n3], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: b}, thick: true}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3], annotations: {linstor.csi.linbit.com/evacuation-action: None}, replicasOnDifferent: [topology.kubernetes.io/zone], size: 2Gi}
    - {name: v2, replicas: [n1], localOnly: true, size: 1Gi, usedOn: n1}
