# Protects the Clusters of its namespace that have this label. On a stock Piraeus install, nothing more is needed.
apiVersion: decant.cluster.x-k8s.io/v1alpha1
kind: EvacuationPolicy
metadata:
  name: production
spec:
  clusterSelector:
    matchLabels:
      environment: production
  maxConcurrentEvacuations: 2
