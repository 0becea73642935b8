seed: 37600
interleaved: false
incidents:
  - {kind: DeleteDrainedMachine, at: 1s, for: 30s, node: 25, seed: 408}
  - {kind: NodeIsMaintained, at: 19.75s, for: 30s, node: 56, seed: 504}
  - {kind: NodeIsMaintained, at: 0s, for: 2s, node: 33, seed: 70}
  - {kind: NodeIsMaintained, at: 4s, for: 2m0s, node: 10, seed: 493}
  - {kind: DeleteDeadMachine, at: 11.75s, for: 30s, node: 29, seed: 788}
  - {kind: Roll, at: 4.25s, for: 2s, node: 4, seed: 459}
  - {kind: CopiesGoWrong, at: 14.25s, for: 10s, node: 3, seed: 391}
  - {kind: PodsRestart, at: 1m14.5s, for: 2s, node: 39, seed: 870}
  - {kind: VolumeGrows, at: 2.75s, for: 2m0s, node: 59, seed: 817}
  - {kind: WorkloadIsCutOff, at: 1.75s, for: 2m0s, node: 26, seed: 543}
world:
  linstorVersion: 1.33.3
  policy: {attachedVolumeReattachTimeout: 1m0s, maxConcurrentEvacuations: 0, maxConcurrentSyncs: 8, maxConcurrentSyncsPerNode: 1, minReplicas: 1, offlineGracePeriod: 20s, snapshots: Hold, unattachedVolumeAttachTimeout: 1m0s}
  pools:
    - {name: a, nodes: [n1], capacity: 12Gi, labels: {topology.kubernetes.io/zone: a}, reuseNodeNames: true}
    - {name: b, nodes: [n2], labels: {topology.kubernetes.io/zone: b}, reuseNodeNames: true}
    - {name: c, nodes: [n3], healthCheck: {unhealthyAfter: 5s}, labels: {topology.kubernetes.io/zone: c}}
  syncRate: 1Gi
  timings: {affinityMinAge: 1m0s, affinityPeriod: 15s, boot: 40s, nodeUnreachable: 50s, podShutdown: 10s, satelliteJoin: 20s}
  volumes:
    - {name: v1, replicas: [n1, n2], size: 2Gi, usedOn: n3}
    - {name: v2, replicas: [n3], size: 2Gi, usedOn: n3}
    - {name: v3, replicas: [n2], size: 2Gi, usedOn: n3}
    - {name: v4, replicas: [n2, n1, n3], localOnly: true, size: 2Gi, snapshots: [daily], usedOn: n2}
