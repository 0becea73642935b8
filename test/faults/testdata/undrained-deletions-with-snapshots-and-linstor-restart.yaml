seed: 36840
interleaved: false
incidents:
  - {kind: DeleteUndrainedMachine, at: 1s, for: 10s, node: 39, seed: 986}
  - {kind: DeleteUndrainedMachine, at: 13.5s, for: 10s, node: 45, seed: 622}
  - {kind: ScaleDown, at: 1m1.25s, for: 2s, node: 35, seed: 492}
  - {kind: LinstorRestarts, at: 1m14s, for: 2s, node: 8, seed: 932}
  - {kind: ClusterIsPaused, at: 11s, for: 10s, node: 26, seed: 656}
  - {kind: ClusterIsPaused, at: 3s, for: 30s, node: 26, seed: 647}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n5], size: 1Gi, snapshots: [daily, weekly], usedOn: n1}
    - {name: v2, replicas: [n3, n2, n5], size: 2Gi, usedOn: n3}
    - {name: v3, replicas: [n3], annotations: {linstor.csi.linbit.com/evacuation-action: None}, size: 1Gi, usedOn: n5}
