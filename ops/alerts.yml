# Prometheus alert rules. They work on the gateway's /metrics, on each process's --probe-port, or on both.
groups:
  - name: quadrille
    rules:
      - alert: QuadrilleUnscraped
        expr: up{job=~"quadrille.*"} == 0 or absent(quadrille_broker_up)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Quadrille's metrics cannot be read, so the other alerts may stay silent.

      - alert: QuadrilleBrokerDown
        expr: min(quadrille_broker_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The broker is unreachable. Events wait in the services' stores.

      - alert: QuadrilleServiceDown
        # A standby's probe port has no quadrille_service_up, but it knows whether any copy is active.
        expr: |
          max by (service) (quadrille_service_up or on (service) quadrille_copies{role="active"}) == 0
          unless on () min(quadrille_broker_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.service }} is not running."

      - alert: QuadrilleServiceTroubled
        expr: max by (service) (quadrille_service_troubled) == 1 unless on () min(quadrille_broker_up) == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.service }} runs but cannot work. "quadrille status" says why.'

      - alert: QuadrilleDeadLetters
        expr: max by (service) (quadrille_dead_letters) > 0
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.service }} has {{ $value }} dead letters. See "quadrille deadletters list".'

      - alert: QuadrilleBehind
        expr: max by (service, subject) (quadrille_consumer_wait_seconds) > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.subject }} has waited {{ $value | humanizeDuration }} for {{ $labels.service }}."

      - alert: QuadrilleOutboxStuck
        expr: max by (service) (quadrille_outbox_wait_seconds) > 60
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} has had unsent events for {{ $value | humanizeDuration }}."

      - alert: QuadrilleRetrying
        expr: max by (service) (quadrille_retrying_messages) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} keeps retrying messages."

      - alert: QuadrillePaused
        expr: max by (service) (quadrille_paused_subjects) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} waits for something that it cannot reach."

      - alert: QuadrilleRestarting
        expr: |
          max by (service) (changes(quadrille_process_start_time_seconds[15m])) > 3
          unless max by (service) (max_over_time(quadrille_service_asleep[15m])) == 1
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} keeps starting again."

      - alert: QuadrilleBookingsRefused
        expr: |
          sum(rate(quadrille_http_requests_total{route="/api/deliveryrequests", status=~"5.."}[5m]))
          / sum(rate(quadrille_http_requests_total{route="/api/deliveryrequests"}[5m])) > 0.01
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The gateway turns {{ $value | humanizePercentage }} of bookings away."

      - alert: QuadrilleNeedsAttention
        expr: max by (service) (quadrille_attention_items) > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: '{{ $labels.service }} needs attention. "quadrille status" says why.'

  # For services that run with --failover. Others have none of these series.
  - name: quadrille-failover
    rules:
      - alert: QuadrilleNoStandby
        expr: |
          max by (service) (quadrille_copies{role="standby"}) == 0
          and max by (service) (quadrille_copies{role="active"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} has no standby, so it stops if its machine is lost."

      - alert: QuadrilleCopyBlocked
        expr: max by (service) (quadrille_copies{role="blocked"}) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: 'A copy of {{ $labels.service }} cannot take over. "quadrille status" says why.'

      - alert: QuadrilleStandbyBehind
        expr: max by (service, machine) (quadrille_copy_lag_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.service }} on {{ $labels.machine }} has been behind for {{ $value | humanizeDuration }}."

  # For the drone application.
  - name: quadrille-drones
    rules:
      - alert: QuadrillePackageLost
        expr: max(quadrille_app_lost_packages) > 0
        labels: { severity: critical }
        annotations:
          summary: 'Lost packages: {{ $value }}. "quadrille status" names their deliveries and drones.'

      - alert: QuadrilleFleetGrounded
        expr: max(quadrille_app_grounded_drones / quadrille_app_drones) > 0.5
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the drones are grounded."

  # For the Kubernetes backup job, in any namespace whose name starts with "quadrille". These read kube-state-metrics.
  - name: quadrille-backups
    rules:
      - alert: QuadrilleBackupFailed
        expr: |
          time() - max by (namespace) (
            kube_cronjob_status_last_schedule_time{namespace=~"quadrille.*", cronjob="backup"}
            unless kube_cronjob_status_last_successful_time >= kube_cronjob_status_last_schedule_time
          ) > 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The latest backup in {{ $labels.namespace }} has failed or hung.

      - alert: QuadrilleBackupMissing
        expr: |
          time() - max by (namespace) (
            kube_cronjob_status_last_successful_time{namespace=~"quadrille.*", cronjob="backup"}
            or kube_cronjob_created{namespace=~"quadrille.*", cronjob="backup"}
          ) > 26 * 3600
          or max by (namespace) (kube_statefulset_created{namespace=~"quadrille.*", statefulset="gateway"})
            unless on (namespace) kube_cronjob_created{cronjob="backup"}
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.namespace }} has had no backup for over a day, or has no backup job."
