seed: 50463
interleaved: true
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 2m0s, node: 2, seed: 667}
  - {kind: TriggerFires, at: 500ms, for: 10s, node: 28, seed: 894}
  - {kind: DeleteDeadMachine, at: 22.5s, for: 2m0s, node: 29, seed: 588}
  - {kind: DeleteMachine, at: 27.75s, for: 10s, node: 16, seed: 255}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4, n5], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n3], size: 1Gi}
    - {name: v2, replicas: [n2, n5], annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, size: 4Gi, snapshots: [daily], usedOn: n2}
