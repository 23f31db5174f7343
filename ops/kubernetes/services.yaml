# Everything that touches a store. It is one list, so that its items can share their parts as YAML anchors.
# No anchor may itself hold a `<<`: kustomize would then miss its image and its settings.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: gateway, labels: &has-store { quadrille/store: "true" } }
    spec:
      # A store has one writer, so the old pod ends before the new one starts.
      strategy: { type: Recreate }
      selector: { matchLabels: { app: gateway } }
      template:
        metadata: { labels: { <<: *has-store, app: gateway } }
        spec:
          <<: &pod # A backup takes the write lock of every store at once, and such locks work only within one machine.
            affinity:
              podAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  - { topologyKey: kubernetes.io/hostname, labelSelector: { matchLabels: *has-store } }
            enableServiceLinks: false
            terminationGracePeriodSeconds: 40 # Longer than --drain-timeout.
            automountServiceAccountToken: false
            securityContext:
              runAsNonRoot: true
              fsGroup: 1000
              fsGroupChangePolicy: OnRootMismatch
              seccompProfile: { type: RuntimeDefault }
          volumes: [{ name: store, persistentVolumeClaim: { claimName: gateway } }]
          initContainers:
            - <<: &container
                name: quadrille
                image: quadrille
                envFrom: [{ configMapRef: { name: settings } }]
                volumeMounts: [{ name: store, mountPath: /data }]
                resources: { requests: { cpu: 100m, memory: 192Mi } }
                securityContext:
                  allowPrivilegeEscalation: false
                  readOnlyRootFilesystem: true
                  capabilities: { drop: [ALL] }
              name: first-key
              command: [quadrille-first-key]
          containers:
            - <<: *container
              args: [run, gateway]
              ports: [{ name: http, containerPort: 8080 }]
              startupProbe: { httpGet: { path: /healthz, port: http }, periodSeconds: 2, failureThreshold: 300 }
              livenessProbe: { httpGet: { path: /healthz, port: http }, timeoutSeconds: 10 }
              readinessProbe: { httpGet: { path: /readyz, port: http }, timeoutSeconds: 10 }

  - apiVersion: v1
    kind: Service
    metadata: { name: gateway }
    spec:
      selector: { app: gateway }
      ports: [{ name: http, port: 80, targetPort: http }]

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: package, labels: *has-store }
    spec:
      strategy: { type: Recreate }
      selector: { matchLabels: { app: package } }
      template:
        metadata: { labels: { <<: *has-store, app: package } }
        spec:
          <<: *pod
          volumes: [{ name: store, persistentVolumeClaim: { claimName: package } }]
          containers:
            - <<: *container
              args: [run, package]
              ports: &probe-port [{ name: probes, containerPort: 9090 }]
              startupProbe:
                &started { httpGet: { path: /healthz, port: probes }, periodSeconds: 2, failureThreshold: 300 }
              livenessProbe: &alive { httpGet: { path: /healthz, port: probes }, timeoutSeconds: 10 }
              readinessProbe: &ready { httpGet: { path: /readyz, port: probes }, timeoutSeconds: 10 }

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: drone, labels: *has-store }
    spec:
      strategy: { type: Recreate }
      selector: { matchLabels: { app: drone } }
      template:
        metadata: { labels: { <<: *has-store, app: drone } }
        spec:
          <<: *pod
          volumes: [{ name: store, persistentVolumeClaim: { claimName: drone } }]
          containers:
            - <<: *container
              args: [run, drone]
              ports: *probe-port
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: delivery, labels: *has-store }
    spec:
      strategy: { type: Recreate }
      selector: { matchLabels: { app: delivery } }
      template:
        metadata: { labels: { <<: *has-store, app: delivery } }
        spec:
          <<: *pod
          volumes: [{ name: store, persistentVolumeClaim: { claimName: delivery } }]
          containers:
            - <<: *container
              args: [run, delivery]
              ports: *probe-port
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready

  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: notifier, labels: *has-store }
    spec:
      strategy: { type: Recreate }
      selector: { matchLabels: { app: notifier } }
      template:
        metadata: { labels: { <<: *has-store, app: notifier } }
        spec:
          <<: *pod
          volumes: [{ name: store, persistentVolumeClaim: { claimName: notifier } }]
          containers:
            - <<: *container
              args: [run, notifier]
              ports: *probe-port
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready

  # An HTTP service beside its ambassador. This one only logs: put your own image in its place, or remove both.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: logbook, labels: *has-store }
    spec:
      strategy: { type: Recreate }
      selector: { matchLabels: { app: logbook } }
      template:
        metadata: { labels: { <<: *has-store, app: logbook } }
        spec:
          <<: *pod
          volumes: [{ name: store, persistentVolumeClaim: { claimName: logbook } }]
          containers:
            - <<: *container
              args: [ambassador, --name, logbook, --on, delivery.scheduled, --target, "http://127.0.0.1:9000/"]
              ports: *probe-port
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready
            - <<: *container
              name: app
              volumeMounts: []
              envFrom: []
              command:
                - node
                - -e
                - |
                  http.createServer(async (request, response) => {
                    for await (const chunk of request) process.stdout.write(chunk);
                    console.log();
                    response.writeHead(204).end();
                  }).listen(9000, '127.0.0.1');
                  process.on('SIGTERM', () => process.exit());

  - apiVersion: batch/v1
    kind: CronJob
    metadata: { name: backup }
    spec:
      schedule: "0 3 * * *"
      concurrencyPolicy: Forbid
      jobTemplate:
        spec:
          # A job that hung would otherwise block every later one. QuadrilleBackupFailed in alerts.yml allows as long.
          activeDeadlineSeconds: 3600
          template:
            metadata: { labels: *has-store }
            spec:
              <<: *pod
              restartPolicy: Never
              # A service of your own needs a line here and a mount below. Until it has them, the backup refuses.
              volumes: &all-volumes
                - { name: gateway, persistentVolumeClaim: { claimName: gateway } }
                - { name: package, persistentVolumeClaim: { claimName: package } }
                - { name: drone, persistentVolumeClaim: { claimName: drone } }
                - { name: delivery, persistentVolumeClaim: { claimName: delivery } }
                - { name: notifier, persistentVolumeClaim: { claimName: notifier } }
                - { name: logbook, persistentVolumeClaim: { claimName: logbook } }
                - { name: backups, persistentVolumeClaim: { claimName: backups } }
              containers:
                - <<: *container
                  command: [sh, -c, 'exec quadrille-stores backup "/backups/`date -u +%Y-%m-%dT%H%M%SZ`"']
                  env: &among-stores [{ name: QUADRILLE_DATA, value: /stores/gateway }]
                  volumeMounts: &all-mounts
                    - { name: gateway, mountPath: /stores/gateway }
                    - { name: package, mountPath: /stores/package }
                    - { name: drone, mountPath: /stores/drone }
                    - { name: delivery, mountPath: /stores/delivery }
                    - { name: notifier, mountPath: /stores/notifier }
                    - { name: logbook, mountPath: /stores/logbook }
                    - { name: backups, mountPath: /backups }

  # Scale this to 1 for a shell with every volume: to restore, or to copy backups out and remove old ones.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: stores }
    spec:
      replicas: 0
      selector: { matchLabels: { app: stores } }
      template:
        metadata: { labels: { <<: *has-store, app: stores } }
        spec:
          <<: *pod
          terminationGracePeriodSeconds: 1
          volumes: *all-volumes
          containers:
            - <<: *container
              command: [sleep, infinity]
              env: *among-stores
              volumeMounts: *all-mounts
