apiVersion: v1
kind: Namespace
metadata:
  name: quadrille
  labels: { pod-security.kubernetes.io/enforce: restricted }
