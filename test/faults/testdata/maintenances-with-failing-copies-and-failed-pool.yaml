seed: 27872
interleaved: false
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 30s, node: 30, seed: 670}
  - {kind: NodeIsMaintained, at: 4.5s, for: 2m0s, node: 7, seed: 827}
  - {kind: RequestIsWithdrawn, at: 19.25s, for: 2m0s, node: 56, seed: 137}
  - {kind: TriggerFires, at: 1.75s, for: 2m0s, node: 8, seed: 863}
  - {kind: DeleteMachine, at: 4.25s, for: 30s, node: 27, seed: 26}
  - {kind: CopiesGoWrong, at: 8.75s, for: 2s, node: 12, seed: 718}
  - {kind: PoolFails, at: 13.75s, for: 30s, node: 23, seed: 463}
  - {kind: LinstorMisanswers, at: 3.5s, for: 30s, node: 59, seed: 329}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 2, maxConcurrentSyncsPerNode: 4, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3, n4], labels: {topology.kubernetes.io/zone: a}}
  syncRate: 256Mi
  volumes:
    - {name: v1, replicas: [n3, n1], size: 1Gi, usedOn: n3}
    - {name: v2, replicas: [n2, n1], annotations: {linstor.csi.linbit.com/evacuation-action: Delete}, localOnly: true, size: 2Gi, usedOn: n2}
