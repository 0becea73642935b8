seed: 35702
interleaved: false
incidents:
  - {kind: RequestIsWithdrawn, at: 1s, for: 30s, node: 29, seed: 254}
  - {kind: RepliesAreLost, at: 19s, for: 10s, node: 38, seed: 430}
  - {kind: CacheGoesStale, at: 250ms, for: 30s, node: 25, seed: 883}
  - {kind: KubeletStops, at: 2s, for: 10s, node: 5, seed: 121}
  - {kind: NodeReboots, at: 1.25s, for: 2m0s, node: 17, seed: 260}
world:
  linstorVersion: 1.32.1
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 1, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 2, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], labels: {topology.kubernetes.io/zone: a}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0}
    - {name: b, nodes: [n2], labels: {topology.kubernetes.io/zone: b}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0}
    - {name: c, nodes: [n3], labels: {topology.kubernetes.io/zone: c}, machineAnnotations: {pre-drain.delete.hook.machine.cluster.x-k8s.io/decant: '', pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant: ''}, maxSurge: 0}
  syncRate: 1Gi
  volumes:
    - {name: v1, replicas: [n3, n1], replicasOnDifferent: [topology.kubernetes.io/zone], size: 2Gi, usedOn: n3}
    - {name: v2, replicas: [n1, n2], annotations: {linstor.csi.linbit.com/evacuation-action: None}, replicasOnDifferent: [topology.kubernetes.io/zone], size: 4Gi, usedOn: n3}
    - {name: v3, replicas: [n3], localOnly: true, replicasOnSame: [topology.kubernetes.io/zone], size: 4Gi, usedOn: n3}
