seed: 8685
interleaved: false
incidents:
  - {kind: TriggerFires, at: 1s, for: 2m0s, node: 14, seed: 323}
  - {kind: RequestIsWithdrawn, at: 750ms, for: 2s, node: 39, seed: 141}
  - {kind: Roll, at: 5.5s, for: 2s, node: 17, seed: 439}
  - {kind: DeleteMachine, at: 3.75s, for: 2m0s, node: 47, seed: 765}
  - {kind: ClaimIsDeleted, at: 22s, for: 2s, node: 25, seed: 412}
  - {kind: PoolGrows, at: 4m0s, for: 2m0s, node: 54, seed: 320}
world:
  linstorVersion: 1.34.0
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 1, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], healthCheck: {unhealthyAfter: 1m0s}, labels: {topology.kubernetes.io/zone: a}}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n3, n2], annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, localOnly: true, reclaimPolicy: Retain, size: 2Gi}
    - {name: v2, replicas: [n4], access: SharedBlock, size: 1Gi, usedOn: n4}
