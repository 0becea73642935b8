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
      message: 'removing pvc-db from n1: LINSTOR is unreachable: connection refused
        (injected); the Machine stays held and decant tries again (the annotation
        decant.cluster.x-k8s.io/skip lets it go without proof)'
      observedGeneration: 1
      reason: Error
      status: "False"
      type: SatelliteEvacuated
    - lastTransitionTime: "2026-01-01T00:00:00Z"
      message: ""
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    policy: lab
    progress: 0/1
    volumes:
    - bytes: 1073741824
      claims:
      - default/db
      message: removing the old replica
      resource: pvc-db
      state: Removing
    volumesTotal: 1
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
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":1,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:00Z\"}]}","BalanceResourcesEnabled":"false"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: linstor
  at: 0s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":1,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:00Z\",\"followed\":true}],\"move\":{\"from\":\"n1\",\"to\":\"n2\",\"pool\":\"data\",\"since\":\"2026-01-01T00:00:00Z\"}}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: linstor
  at: 0s
  body: '{"resource":{"name":"pvc-db","node_name":"n2","props":{"StorPoolName":"data"}}}'
  method: POST
  path: /v1/resource-definitions/pvc-db/resources/n2
- api: management
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/progress":"{\"v\":1,\"admitted\":\"2026-01-01T00:00:00Z\",\"drainReleased\":\"2026-01-01T00:00:00Z\"}","pre-drain.delete.hook.machine.cluster.x-k8s.io/decant":null}}}'
  method: PATCH
  path: Machine/${machine:n1}
- api: linstor
  at: 1s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":1,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:00Z\",\"followed\":true,\"retired\":\"2026-01-01T00:00:01Z\"}]}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
