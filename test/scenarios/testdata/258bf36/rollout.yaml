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
    bytesDone: 2147483648
    bytesTotal: 2147483648
    conditions:
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: 'default/local: removing the old replica'
      observedGeneration: 1
      reason: InProgress
      status: "False"
      type: SatelliteEvacuated
    - lastTransitionTime: "2026-01-01T00:00:02Z"
      message: ""
      observedGeneration: 1
      reason: Admitted
      status: "True"
      type: Admitted
    policy: lab
    progress: 1/2
    volumes:
    - bytes: 1073741824
      claims:
      - default/local
      message: removing the old replica
      resource: pvc-local
      state: Removing
    volumesDone: 1
    volumesTotal: 2
writes:
- api: management
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/policy":"lab","pre-drain.delete.hook.machine.cluster.x-k8s.io/decant":"decant","pre-terminate.delete.hook.machine.cluster.x-k8s.io/decant":"decant"}}}'
  method: PATCH
  path: Machine/${machine:w-4}
- api: management
  at: 0s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/progress":"{\"v\":1,\"admitted\":\"2026-01-01T00:00:02Z\"}"}}}'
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
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":2,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\"}],\"tiebreaker\":{\"owed\":true}}","BalanceResourcesEnabled":"false"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: linstor
  at: 0s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-local}\",\"cluster\":\"default/lab\",\"wanted\":1,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\",\"pod\":\"Running\"}]}","BalanceResourcesEnabled":"false"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-local
- api: workload
  at: 0s
  body: '{"metadata":{"annotations":{"override.piraeus.io/decant-n1":"true"}}}'
  method: PATCH
  path: PersistentVolume/pvc-local
- api: linstor
  at: 0s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":2,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\",\"followed\":true}],\"move\":{\"from\":\"n1\",\"to\":\"n3\",\"pool\":\"data\",\"since\":\"2026-01-01T00:00:02Z\"},\"tiebreaker\":{\"owed\":true}}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: linstor
  at: 0s
  body: '{"resource":{"name":"pvc-db","node_name":"n3","props":{"StorPoolName":"data"}}}'
  method: POST
  path: /v1/resource-definitions/pvc-db/resources/n3
- api: management
  at: 2.1s
  body: '{"metadata":{"annotations":{"decant.cluster.x-k8s.io/progress":"{\"v\":1,\"admitted\":\"2026-01-01T00:00:02Z\",\"drainReleased\":\"2026-01-01T00:00:04.1Z\"}","pre-drain.delete.hook.machine.cluster.x-k8s.io/decant":null}}}'
  method: PATCH
  path: Machine/${machine:n1}
- api: linstor
  at: 4.1s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-local}\",\"cluster\":\"default/lab\",\"wanted\":1,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\",\"pod\":\"Running\",\"followed\":true}],\"move\":{\"from\":\"n1\",\"to\":\"w-4\",\"pool\":\"data\",\"since\":\"2026-01-01T00:00:06.1Z\"}}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-local
- api: linstor
  at: 4.1s
  body: '{"resource":{"name":"pvc-local","node_name":"w-4","props":{"StorPoolName":"data"}}}'
  method: POST
  path: /v1/resource-definitions/pvc-local/resources/w-4
- api: linstor
  at: 2m22.1s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":2,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\",\"followed\":true}],\"move\":{\"from\":\"n1\",\"to\":\"n3\",\"pool\":\"data\",\"since\":\"2026-01-01T00:00:02Z\",\"percent\":71.14,\"advanced\":\"2026-01-01T00:02:24.1Z\"},\"tiebreaker\":{\"owed\":true}}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: linstor
  at: 2m22.1s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-local}\",\"cluster\":\"default/lab\",\"wanted\":1,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\",\"pod\":\"Running\",\"followed\":true}],\"move\":{\"from\":\"n1\",\"to\":\"w-4\",\"pool\":\"data\",\"since\":\"2026-01-01T00:00:06.1Z\",\"percent\":67.13,\"advanced\":\"2026-01-01T00:02:24.1Z\"}}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-local
- api: linstor
  at: 3m22.105328149s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-db}\",\"cluster\":\"default/lab\",\"wanted\":2,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\",\"followed\":true,\"retired\":\"2026-01-01T00:03:24.105328149Z\"}],\"tiebreaker\":{\"owed\":true}}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-db
- api: linstor
  at: 3m22.205328149s
  method: DELETE
  path: /v1/resource-definitions/pvc-db/resources/n1?
- api: linstor
  at: 3m26.276646784s
  body: '{"override_props":{"Aux/decant/volume":"{\"v\":1,\"uuid\":\"${uuid:pvc-local}\",\"cluster\":\"default/lab\",\"wanted\":1,\"departures\":[{\"machine\":\"${machineUID:n1}\",\"since\":\"2026-01-01T00:00:02Z\",\"pod\":\"Running\",\"followed\":true,\"retired\":\"2026-01-01T00:03:28.276646784Z\"}]}"}}'
  method: PUT
  path: /v1/resource-definitions/pvc-local
- api: linstor
  at: 3m26.376646784s
  method: DELETE
  path: /v1/resource-definitions/pvc-local/resources/n1?
