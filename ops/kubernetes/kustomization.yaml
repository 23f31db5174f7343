# kubectl apply -k ops/kubernetes. See docs/deploying.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: quadrille
resources: [namespace.yaml, nats.yaml, services.yaml]

# Set newName to where you have pushed the image.
images:
  - { name: quadrille, newName: quadrille, newTag: latest }

configMapGenerator:
  - name: settings
    literals:
      - NATS_URL=nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222
      - QUADRILLE_REPLICAS=3
      - QUADRILLE_FAILOVER=true
      - QUADRILLE_PROBE_PORT=9090
      - QUADRILLE_PUBLIC_URL=http://127.0.0.1:8080
  - name: nats
    files: [nats.conf]
