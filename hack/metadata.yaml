# Tells clusterctl which Cluster API contract each release series follows. Add an entry for each new minor version.
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
  - {major: 0, minor: 1, contract: v1beta2}
