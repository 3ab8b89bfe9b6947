# Alerts for Parley; see monitoring.md. Give each broker, or cluster, a job of its own.
groups:
  - name: parley-broker
    rules:
      - alert: ParleyNoLeader
        # A job counts as a broker's for a day after it last had the metric.
        expr: |
          (max by (job) (max_over_time(parley_leader[1d])) unless on (job) parley_leader == 1)
          or absent_over_time(parley_leader[1d])
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No process of the broker answers.
      - alert: ParleyFull
        expr: parley_full == 1
        labels: {severity: critical}
        annotations:
          summary: New work is refused for lack of disk. Run the workers, or free some space.
      - alert: ParleyDiskLow
        expr: parley_disk_free_bytes < 2 * parley_disk_min_free_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Only {{ $value | humanize1024 }}B of disk is free, so new work may soon be refused.
      - alert: ParleySnapshotsFail
        expr: parley_snapshot_problem == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: History is not trimmed, so the disk fills. parley status tells why.
      - alert: ParleyClockLeapt
        expr: abs(parley_clock_gap_seconds) > 5
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The broker's time is {{ $value | humanizeDuration }} from its host's. See parley clock reset.
      - alert: ParleyOverloaded
        expr: sum by (job) (rate(parley_refusals_total{code="busy"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The broker is sent more than it can run.
      - alert: ParleyInternalErrors
        expr: sum by (job) (increase(parley_refusals_total{code="internal"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: The broker has failed on a request. Its log has the cause.
      - alert: ParleyPostsLost
        # The second half sees what a new leader has counted before its first scrape.
        expr: |
          increase(parley_lost_posts_total[10m]) > 0
          or (parley_lost_posts_total > 0 unless parley_lost_posts_total offset 10m)
        labels: {severity: critical}
        annotations:
          summary: Posts without a reply subject were dropped. The broker's log tells why.

  - name: parley-services
    rules:
      - alert: ParleyMessagesWait
        # Set this to the wait that you can bear.
        expr: parley_service_oldest_wait_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: >-
            A message for {{ $labels.service }} has waited {{ $value | humanizeDuration }}.
            Its workers are absent, slow or failing, or a limit holds it back.
      - alert: ParleyAttemptsFail
        expr: |
          rate(parley_service_failed_attempts_total[5m])
          / (rate(parley_service_failed_attempts_total[5m]) + rate(parley_service_consumed_total[5m])) > 0.1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Of the attempts of {{ $labels.service }}, {{ $value | humanizePercentage }} fail. parley why tells why.
      - alert: ParleyNearQuota
        expr: parley_service_depth > 0.8 * parley_service_max_depth
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: Service {{ $labels.service }} nears its max_depth, at which it takes no new work.
      - alert: ParleyGroupsParked
        expr: parley_service_parked_groups > 0
        labels: {severity: warning}
        annotations:
          summary: Groups of {{ $labels.service }} wait for a person. parley why tells why.
      - alert: ParleyServicePaused
        expr: parley_service_paused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Service {{ $labels.service }} is paused, and delivers nothing.
      - alert: ParleyDeadLetters
        # The second half sees what a new leader, or a new service, has counted before its first scrape.
        expr: |
          increase(parley_service_dead_lettered_total[10m]) > 0
          or (parley_service_dead_lettered_total > 0 unless parley_service_dead_lettered_total offset 10m)
        labels: {severity: warning}
        annotations:
          summary: Messages for {{ $labels.service }} will never be consumed. See parley dead list.
      - alert: ParleyDialogsNotEnded
        expr: parley_service_stale_dialogs > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: A handler of {{ $labels.service }} forgets to end its side, which leaks state.

  - name: parley-streams-and-routes
    rules:
      - alert: ParleySourceStopped
        expr: parley_source_problem == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} takes nothing from its stream. parley status tells why.
      - alert: ParleySinkBlocked
        expr: parley_sink_problem == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Sink {{ $labels.sink }} cannot store its next message. parley status tells why.
      - alert: ParleyRouteBlocked
        expr: parley_route_problem == 1 or parley_route_oldest_wait_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Messages for broker {{ $labels.broker }} do not get there. parley status tells why.

  - name: parley-cluster
    rules:
      - alert: ParleyNodeSilent
        expr: parley_node_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The leader does not hear node {{ $labels.node }}.
      - alert: ParleyReplicaFailed
        expr: parley_replica_failed == 1
        labels: {severity: critical}
        annotations:
          summary: The node at {{ $labels.instance }} cannot store its replica, so one more failure stops the cluster.
      - alert: ParleyReplicaBehind
        expr: parley_node_replica_current == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The replica of node {{ $labels.node }} is not current, so one more failure stops the cluster.
      - alert: ParleyNodeDiskLow
        expr: parley_node_disk_free_bytes < on (job, instance) group_left 2 * parley_disk_min_free_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Node {{ $labels.node }} has only {{ $value | humanize1024 }}B of disk free.
