# Example Prometheus rules; docs/monitoring.md explains the metrics.
groups:
  - name: sinkhub
    rules:
      - alert: SinkhubDown
        expr: up{job="sinkhub"} == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The hub at {{ $labels.instance }} does not answer"
      - alert: SinkhubBrokersDown
        expr: sinkhub_ready == 0
        for: 2m
        labels: {severity: page}
        annotations:
          summary: "The hub at {{ $labels.instance }} cannot reach its brokers"
      - alert: SinkhubConnectorBlocked
        expr: sinkhub_connector_state{state="blocked"} == 1 unless on (instance) sinkhub_ready == 0
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "{{ $labels.connector }} is blocked"
          description: "`sinkhub status {{ $labels.connector }}` gives the cause."
      # A paused connector counts: retention does not wait for it.
      - alert: SinkhubRetentionNear
        expr: >-
          sinkhub_connector_retention_left_seconds < 6 * 3600
          and sinkhub_connector_lag_seconds > 600
          unless ignoring (state) sinkhub_connector_state{state="stopped"} == 1
        for: 5m
        labels: {severity: page}
        annotations:
          summary: "Retention may take undelivered records of {{ $labels.connector }} in {{ $value | humanizeDuration }}"
          description: "Mend the connector, or raise retention.ms of {{ $labels.topic }}."
      # Keep the threshold above the longest batch interval, which is 5 minutes for MaxCompute.
      - alert: SinkhubLagging
        expr: sinkhub_connector_lag_seconds > 900 and ignoring (state) sinkhub_connector_state{state="running"} == 1
        for: 10m
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanizeDuration }} behind"
      # Keep the threshold well under the source's free disk and its max_slot_wal_keep_size.
      - alert: SinkhubSlotHoldsLog
        expr: sinkhub_live_held_bytes > 5 * 1024 ^ 3
        for: 10m
        labels: {severity: page}
        annotations:
          summary: "The source of {{ $labels.connector }} keeps {{ $value | humanize1024 }}B of log for it"
          description: "Resume or mend the connector, or delete it."
      - alert: SinkhubDeadLetters
        expr: sinkhub_connector_dead_letters > 0 unless ignoring (state) sinkhub_connector_state{state="stopped"} == 1
        labels: {severity: ticket}
        annotations:
          summary: "{{ $labels.connector }} has {{ $value }} dead letters"
          description: "`sinkhub dead list {{ $labels.connector }}` groups them by cause."
      - alert: SinkhubMemoryBudgetFull
        expr: sinkhub_memory_used_bytes / sinkhub_memory_budget_bytes > 0.95
        for: 30m
        labels: {severity: ticket}
        annotations:
          summary: "Readers on {{ $labels.instance }} wait for memory; raise --memory"
