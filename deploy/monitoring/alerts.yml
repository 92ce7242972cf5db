# Prometheus rules. docs/runbook.md has an entry for each.
groups:
  - name: cdc
    rules:
      - alert: CdcDown
        expr: absent(cdc_source_state)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No instance of cdc is being scraped."}
      - alert: CdcSourceNotFlowing
        expr: max by (source) (cdc_source_state{state=~"backfilling|streaming|polling"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "No instance is publishing {{ $labels.source }}."}
      - alert: CdcSourceStopped
        expr: max by (source) (cdc_source_state{state="stopped"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.source }} has a problem that someone has to fix."}
      - alert: CdcSourceLagging
        expr: max by (source) (cdc_lag_seconds) > 60
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Events of {{ $labels.source }} wait for over a minute."}
      - alert: CdcSourceFlapping
        expr: sum by (source) (increase(cdc_retries_total[15m])) > 20
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.source }} keeps starting again."}
      - alert: CdcDeadLetters
        expr: sum by (source) (increase(cdc_dead_letters_total[15m])) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.source }} has new dead letters."}
      - alert: CdcRetainedWAL
        expr: max by (source) (cdc_retained_wal_bytes) > 5 * 2^30
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "PostgreSQL keeps over 5 GiB of WAL for {{ $labels.source }}."}
      - alert: CdcCheckpointExpiring
        expr: min by (source) (cdc_checkpoint_expiry_seconds) < 6 * 3600 unless max by (source) (cdc_lag_seconds) < 60
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "MySQL may purge the binlog that {{ $labels.source }} needs within six hours."}
      - alert: CdcDifferences
        expr: sum by (source) (cdc_reconcile_differences{kind=~"unpublished|unprocessed|other-payload"}) > 0
        labels: {severity: warning}
        annotations: {summary: "The table, the topics and the receivers of {{ $labels.source }} disagree."}
      - alert: CdcReconcileFailing
        expr: max by (source) (cdc_reconcile_missed_runs) >= 3
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.source }} is not being reconciled."}
      - alert: CdcArchiveExpiring
        expr: cdc_archive_expiry_seconds < cdc_archive_lag_seconds
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "Events of {{ $labels.source }} have used up half of the topic's retention without being archived."}
