apiVersion: decant.cluster.x-k8s.io/v1alpha1
kind: EvacuationPolicy
metadata:
  name: production
spec:
  clusterSelector:
    matchLabels:
      cluster.x-k8s.io/cluster-name: production
  linstor:
    url: http://linstor.production.example.com:3370
  maxConcurrentEvacuations: 2
