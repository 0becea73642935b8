# Asks for worker-3. Take the node down once the condition Ready is true, then delete this.
apiVersion: decant.cluster.x-k8s.io/v1alpha1
kind: NodeMaintenance
metadata:
  name: worker-3-firmware
spec:
  requestorID: firmware.example.com
  nodeName: worker-3
  waitForPodCompletion:
    podSelector: app=batch
    timeoutSeconds: 1800
  drainSpec:
    deleteEmptyDir: true
  lastReplica: Move
