apiVersion: v1
kind: ServiceAccount
metadata:
  name: decant-manager
  namespace: decant-system
