interleaved: false
incidents:
  - {kind: PoolFails, at: 2.5s, for: 30s, node: 19, seed: 592}
world:
  linstorVersion: 1.33.3
  noAffinityController: true
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, capacity: 12Gi, healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: a}, nodes: [n1]}
    - {name: b, labels: {topology.kubernetes.io/zone: b}, nodes: [n2, n3, n4], thick: true}
  syncRate: 256Mi
  volumes:
    - {name: v1, annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, replicas: [n4], size: 2Gi, usedOn: n4}
