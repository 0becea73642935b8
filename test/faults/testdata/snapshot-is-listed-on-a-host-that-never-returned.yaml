seed: 2002497
incidents:
  - {kind: Roll, at: 1s, for: 2m0s, node: 6, seed: 144}
  - {kind: DeleteUndrainedMachine, at: 1s, for: 10s, node: 20, seed: 381}
  - {kind: DeleteDrainedMachine, at: 30.5s, for: 2m0s, node: 31, seed: 547}
  - {kind: BalancerRuns, at: 4.75s, for: 2s, node: 43, seed: 451}
  - {kind: PoolGrows, at: 4m0s, for: 2s, node: 18, seed: 34}
  - {kind: WorkloadsStop, at: 0s, for: 2s, node: 45, seed: 934}
world:
  syncRate: 1Gi
  policy: {maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 4, minReplicas: 1, offlineGracePeriod: 20s, returnTimeout: 3m0s, attachedVolumeReattachTimeout: 0s, unattachedVolumeAttachTimeout: 1m0s, snapshots: Move}
  linstorVersion: 1.33.3
  timings: {boot: 40s, satelliteJoin: 20s, podShutdown: 10s, nodeUnreachable: 50s, affinityPeriod: 15s, affinityMinAge: 1m0s}
  pools:
    - {name: a, nodes: [n1, n2, n3], labels: {topology.kubernetes.io/zone: a}, maxSurge: 0, machineAnnotations: {decant.cluster.x-k8s.io/keep-disks: 'true'}}
  volumes:
    - {name: v1, size: 2Gi, replicas: [n1, n3]}
    - {name: v2, size: 2Gi, replicas: [n3, n2, n1]}
    - {name: v3, size: 4Gi, replicas: [n3, n1], snapshots: [daily, weekly], localOnly: true}
    - {name: v4, size: 2Gi, replicas: [n3, n2, n1], snapshots: [daily, weekly], usedOn: n1, localOnly: true}
