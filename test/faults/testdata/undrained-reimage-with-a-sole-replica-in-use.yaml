seed: 2000962
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 2s, node: 33, seed: 620}
  - {kind: DeleteUndrainedMachine, at: 5.75s, for: 2m0s, node: 17, seed: 559}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 2, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, minReplicas: 2, offlineGracePeriod: 20s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 1m0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Discard}
  linstorVersion: 1.33.3
  pools:
    - {name: a, nodes: [n1], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}, healthCheck: {unhealthyAfter: 1m0s}, reuseNodeNames: true}
    - {name: b, nodes: [n2], labels: {topology.kubernetes.io/zone: b}, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}, healthCheck: {unhealthyAfter: 5s}}
  volumes:
    - {name: v1, size: 1Gi, replicas: [n1, n2], snapshots: [daily, weekly], usedOn: n2, annotations: {linstor.csi.linbit.com/evacuation-action: AffinityOverride}}
    - {name: v2, size: 4Gi, replicas: [n1], usedOn: n1}
    - {name: v3, size: 4Gi, replicas: [n1, n2], usedOn: n1, localOnly: true}
    - {name: v4, size: 4Gi, replicas: [n1, n2], usedOn: n1}
