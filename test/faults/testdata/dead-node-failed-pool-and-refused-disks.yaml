seed: 959
interleaved: false
incidents:
  - {kind: DeleteDeadMachine, at: 1s, for: 2s, node: 45, seed: 716}
  - {kind: NodeRefusesDisks, at: 1m13.5s, for: 30s, node: 7, seed: 823}
  - {kind: ManagerCrashes, at: 15.75s, for: 10s, node: 59, seed: 951}
  - {kind: PoolFails, at: 2s, for: 2s, node: 45, seed: 121}
  - {kind: PodsRestart, at: 750ms, for: 2s, node: 34, seed: 106}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 1, minReplicas: 2, offlineGracePeriod: 1m0s, snapshots: Discard, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2], labels: {topology.kubernetes.io/zone: a}}
    - {name: b, nodes: [n3], labels: {topology.kubernetes.io/zone: b}}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3, n2], annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, localOnly: true, size: 1Gi, usedOn: n3}
