seed: 6829
interleaved: true
incidents:
  - {kind: DeleteDeadMachine, at: 1s, for: 30s, node: 34, seed: 666}
  - {kind: NodeIsMaintained, at: 4.25s, for: 30s, node: 0, seed: 107}
  - {kind: NodeIsMaintained, at: 49.5s, for: 30s, node: 50, seed: 243}
  - {kind: NodeIsMaintained, at: 5.25s, for: 10s, node: 30, seed: 411}
  - {kind: PoolFails, at: 13s, for: 2s, node: 39, seed: 45}
  - {kind: WorkloadIsCutOff, at: 1m0.75s, for: 2s, node: 37, seed: 821}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 1m0s, snapshots: Move, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n2, n1], localOnly: true, size: 4Gi, usedOn: n1}
    - {name: v2, replicas: [n2, n3], annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, size: 4Gi, usedOn: n2}
    - {name: v3, replicas: [n1, n3], size: 2Gi, snapshots: [daily, weekly], usedOn: n1}
    - {name: v4, replicas: [n3, n1, n2], annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}, reclaimPolicy: Retain, size: 1Gi, usedOn: n3}
