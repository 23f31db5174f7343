# Block storage only: SQLite's locks and shared memory do not work over a network file system.
apiVersion: v1
kind: List
items:
  - &volume
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: { name: gateway }
    spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
  - { <<: *volume, metadata: { name: package } }
  - { <<: *volume, metadata: { name: drone } }
  - { <<: *volume, metadata: { name: delivery } }
  - { <<: *volume, metadata: { name: notifier } }
  - { <<: *volume, metadata: { name: logbook } }
  - <<: *volume
    metadata: { name: backups }
    spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 100Gi } } }
