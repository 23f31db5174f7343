# Two copies of each service, and the backup. It is one list, so that its items can share their parts as YAML anchors.
# No anchor may itself hold a `<<`: kustomize would then miss its image and its settings.
apiVersion: v1
kind: List
items:
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: { name: gateway, labels: &copy { quadrille/copy: "true" } }
    spec:
      <<: &copies
        replicas: 2
        # A standby may wait for the copy that was last active, so neither pod's start may wait for the other.
        podManagementPolicy: Parallel
        # One pod at a time, and the next only once that one is ready, which means that it has caught up.
        updateStrategy: { type: RollingUpdate }
        # Block storage only: SQLite's locks and shared memory do not work over a network file system.
        volumeClaimTemplates:
          - metadata: { name: store }
            spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
      selector: { matchLabels: &gateway { app: gateway, quadrille/copy: "true" } }
      template:
        metadata: { labels: *gateway }
        spec:
          <<: &pod
            enableServiceLinks: false
            terminationGracePeriodSeconds: 45 # Longer than --drain-timeout and the gateway's preStop together.
            automountServiceAccountToken: false
            securityContext:
              runAsNonRoot: true
              fsGroup: 1000
              fsGroupChangePolicy: OnRootMismatch
              seccompProfile: { type: RuntimeDefault }
          # The copies of one service share a machine only if there is no other.
          topologySpreadConstraints: &apart
            - topologyKey: kubernetes.io/hostname
              maxSkew: 1
              whenUnsatisfiable: DoNotSchedule
              nodeTaintsPolicy: Honor
              labelSelector: { matchLabels: *copy }
              matchLabelKeys: [app]
            - topologyKey: topology.kubernetes.io/zone
              maxSkew: 1
              whenUnsatisfiable: ScheduleAnyway
              labelSelector: { matchLabels: *copy }
              matchLabelKeys: [app]
          containers:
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
              args: [run, gateway]
              ports: [{ name: http, containerPort: 8080 }, { name: probes, containerPort: 9090 }]
              startupProbe:
                &started { httpGet: { path: /healthz, port: probes }, periodSeconds: 2, failureThreshold: 300 }
              livenessProbe: &alive { httpGet: { path: /healthz, port: probes }, timeoutSeconds: 10 }
              readinessProbe: &ready { httpGet: { path: /readyz, port: probes }, periodSeconds: 5, timeoutSeconds: 10 }
              # It goes on answering until the Service has stopped sending it requests.
              lifecycle: { preStop: { exec: { command: [sleep, "5"] } } }

  - apiVersion: v1
    kind: Service
    metadata: { name: gateway }
    spec:
      selector: { app: gateway }
      ports: [{ name: http, port: 80, targetPort: http }]

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: gateway }
    spec: { maxUnavailable: 1, selector: { matchLabels: *gateway } }

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: { name: package, labels: *copy }
    spec:
      <<: *copies
      selector: { matchLabels: &package { app: package, quadrille/copy: "true" } }
      template:
        metadata: { labels: *package }
        spec:
          <<: *pod
          topologySpreadConstraints: *apart
          containers:
            - <<: *container
              args: [run, package]
              ports: &probe-port [{ name: probes, containerPort: 9090 }]
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: package }
    spec: { maxUnavailable: 1, selector: { matchLabels: *package } }

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: { name: drone, labels: *copy }
    spec:
      <<: *copies
      selector: { matchLabels: &drone { app: drone, quadrille/copy: "true" } }
      template:
        metadata: { labels: *drone }
        spec:
          <<: *pod
          topologySpreadConstraints: *apart
          containers:
            - <<: *container
              args: [run, drone]
              ports: *probe-port
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: drone }
    spec: { maxUnavailable: 1, selector: { matchLabels: *drone } }

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: { name: delivery, labels: *copy }
    spec:
      <<: *copies
      selector: { matchLabels: &delivery { app: delivery, quadrille/copy: "true" } }
      template:
        metadata: { labels: *delivery }
        spec:
          <<: *pod
          topologySpreadConstraints: *apart
          containers:
            - <<: *container
              args: [run, delivery]
              ports: *probe-port
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: delivery }
    spec: { maxUnavailable: 1, selector: { matchLabels: *delivery } }

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: { name: notifier, labels: *copy }
    spec:
      <<: *copies
      selector: { matchLabels: &notifier { app: notifier, quadrille/copy: "true" } }
      template:
        metadata: { labels: *notifier }
        spec:
          <<: *pod
          topologySpreadConstraints: *apart
          containers:
            - <<: *container
              args: [run, notifier]
              ports: *probe-port
              startupProbe: *started
              livenessProbe: *alive
              readinessProbe: *ready

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: notifier }
    spec: { maxUnavailable: 1, selector: { matchLabels: *notifier } }

  # An HTTP service beside its ambassador. This one only logs: put your own image in its place, or remove both.
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: { name: logbook, labels: *copy }
    spec:
      <<: *copies
      selector: { matchLabels: &logbook { app: logbook, quadrille/copy: "true" } }
      template:
        metadata: { labels: *logbook }
        spec:
          <<: *pod
          topologySpreadConstraints: *apart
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

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: { name: logbook }
    spec: { maxUnavailable: 1, selector: { matchLabels: *logbook } }

  # It reads every store from the broker, so it mounts none and runs on any machine.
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
            spec:
              <<: *pod
              restartPolicy: Never
              volumes: &backup-volumes
                - { name: scratch, emptyDir: {} }
                - { name: backups, persistentVolumeClaim: { claimName: backups } }
              containers:
                - <<: *container
                  command: [sh, -c, 'exec quadrille backup "/backups/`date -u +%Y-%m-%dT%H%M%SZ`"']
                  volumeMounts: &backup-mounts
                    - { name: scratch, mountPath: /data }
                    - { name: backups, mountPath: /backups }

  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: { name: backups }
    spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 100Gi } } }

  # Scale this to 1 for a shell with the backups: to restore one, or to copy them out and remove old ones.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: { name: stores }
    spec:
      replicas: 0
      selector: { matchLabels: { app: stores } }
      template:
        metadata: { labels: { app: stores } }
        spec:
          <<: *pod
          terminationGracePeriodSeconds: 1
          volumes: *backup-volumes
          containers:
            - <<: *container
              command: [sleep, infinity]
              volumeMounts: *backup-mounts
