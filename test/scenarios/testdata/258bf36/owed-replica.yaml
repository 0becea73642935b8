records:
- metadata:
    labels:
      cluster.x-k8s.io/cluster-name: lab
    name: ${removal:n1}
    namespace: default
  spec:
    clusterName: lab
    intent: Remove
    nodeName: n1
    requestors:
    - kind: Machine
      name: ${machine:n1}
      uid: ${machineUID:n1}
  status:
    bytesDone: 1073741824
    bytesTotal: 1073741824
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:01Z"
      message: nothing depends on the node's disks; default/db is left with 1 of 2
        replicas and no quorum margin; the missing one is placed as soon as a node
        can take it
      observedGeneration: 1
      reason: Completed
      status: "True"
      type: SatelliteEvacuated
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: ""
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    finishedAt: "2026-01-01T00:00:01Z"
    policy: lab
    progress: 1/1
    volumesDone: 1
    volumesTotal: 1
    warnings:
    - default/db is left with 1 of 2 replicas and no quorum margin; the missing one
      is placed as soon as a node can take it
writes:
- api: management
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/progress":"{\"v\":1,\"admitted\":\"2026-01-01T00:00:00Z\"}"}}}'
  method: PATCH
  path: Machine/${machine:n1}
- api: linstor
  at: 0s
  body: '{"override_props":{"AutoplaceTarget":"false","Aux/decant/node":"{\"v\":1,\"cluster\":\"default/lab\",\"node\":\"n1\",\"nodeUID\":\"${nodeUID:n1}\"}"}}'
  method: PUT
  path: /v1/nodes/n1
- api: workload
  at: 0s
  body: '{"spec":{"unschedulable":true}}'
  method: PATCH
  path: Node/n1
- api: linstor
  at: 0s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":2,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:00Z\"}]}","BalanceResourcesEnabled":"false"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: linstor
  at: 0s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":2,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:00Z\",\"retired\":\"2026-01-01T00:00:00Z\",\"floor\":1}]}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: management
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/progress":"{\"v\":1,\"admitted\":\"2026-01-01T00:00:00Z\",\"drainReleased\":\"2026-01-01T00:00:00Z\"}","pre-drain.delete.hook.machine.cluster.x-k8s.io/decant":null}}}'
  method: PATCH
  path: Machine/${machine:n1}
- api: linstor
  at: 0s
  method: DELETE
  path: /v1/resource-definitions/pvc-db/resources/n1?
- api: linstor
  at: 1.1s
  body: '{"override_props":{"AutoplaceTarget":"false","Aux/decant/node":"{\"v\":1,\"cluster\":\"default/lab\",\"node\":\"n1\",\"nodeUID\":\"${nodeUID:n1}\",\"proved\":true}"}}'
  method: PUT
  path: /v1/nodes/n1
- api: management
  at: 1.1s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/policy":null,"decant.cluster.x-k8s.io/progress":null,"pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant":null}}}'
  method: PATCH
  path: Machine/${machine:n1}
