# Prometheus alerts for servers that are scraped as the job "star".
groups:
  - name: star
    rules:
      - alert: StarDown
        expr: up{job="star"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."
          description: "Read its journal."

      # A failed write shows for only ten seconds, so this asks for most scrapes, not all.
      - alert: StarUnhealthy
        expr: avg_over_time(star_healthy[10m]) < 0.5
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} fails its health check."
          description: "Check the key folder, and the disk of the mail or store."

      - alert: StarEpochOverdue
        expr: star_epoch_lag_seconds > 600
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has not seen the epoch of {{ $labels.collection }} close on time."
          description: "Check the key holder's rotation and clock, and a gateway's --accept."

      - alert: StarRequestsFailing
        expr: |
          sum without (route, outcome) (rate(star_http_requests_total{route!~".*/health", outcome="failed"}[10m]))
            / sum without (route, outcome) (rate(star_http_requests_total{route!~".*/health", outcome=~"ok|failed"}[10m]))
            > 0.05
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} fails over 5% of good requests."
          description: "Check the load, and a relay's gateway."

      - alert: StarReportsNotWritten
        expr: increase(star_reports_refused_total{cause="not-written"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} could not write reports."
          description: "Check the disk."

      # Anyone can send a bad report, so a few mean nothing.
      - alert: StarReportsRefused
        expr: |
          (increase(star_reports_refused_total{cause!="not-written"}[1h]) > 10)
            > ignoring (cause) group_left ()
          0.1 * sum without (collection) (increase(star_reports_stored_total[1h]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses many reports as {{ $labels.cause }}."
          description: "Check the senders' star.json, and --accept and --late."

      - alert: StarQuotaRefusals
        expr: increase(star_quota_refusals_total[1h]) > 100
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses many requests for {{ $labels.collection }} as over quota."
          description: "Either --quota is too low, or someone is guessing values."

      # The collector's timer runs every hour. The wait also grows while a release fails.
      - alert: StarBatchUnfetched
        expr: star_batch_unfetched_seconds > 6 * 3600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} holds a closed epoch of {{ $labels.collection }} that nobody has fetched."
          description: "Check the collector's timer, token and key, and this server's journal."

      - alert: StarMailNotWritten
        expr: increase(star_mail_refused_total{cause="not-written"}[10m]) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} could not write mail."
          description: "Check the disk."

      # A refusal is of a whole post, so it is compared with the posts that were taken, not with their reports.
      - alert: StarMailRefused
        expr: |
          (increase(star_mail_refused_total{cause!="not-written"}[1h]) > 10)
            > ignoring (cause) group_left ()
          0.1 * sum without (route, outcome) (increase(star_http_requests_total{route=~".*/(mail|forms)/N", outcome="ok"}[1h]))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refuses much mail as {{ $labels.cause }}."
          description: "Check the clients' config, and --quota."
