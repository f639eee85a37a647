# For `promtool test rules`. In each case, the instance "bad" must alert and the others must not.
rule_files: [alerts.yml]
tests:
  - name: an outage, but not a restart
    interval: 1m
    input_series:
      - { series: 'up{job="star", instance="bad"}', values: 1 0x20 }
      - { series: 'up{job="star", instance="restarted"}', values: 1x18 0 0 }
      - { series: 'up{job="other", instance="foreign"}', values: 0x20 }
    alert_rule_test:
      - alertname: StarDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, job: star, instance: bad }
            exp_annotations:
              summary: bad does not answer scrapes.
              description: Read its journal.

  - name: health that mostly fails, but not a rotation
    interval: 1m
    input_series:
      - { series: 'star_healthy{instance="bad"}', values: 0x16 1 0 0 0 }
      - { series: 'star_healthy{instance="rotated"}', values: 1x19 0 }
    alert_rule_test:
      - alertname: StarUnhealthy
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad }
            exp_annotations:
              summary: bad fails its health check.
              description: Check the key folder, and the disk of the mail or store.

  - name: an epoch that stays open, but not one that closes a little late
    interval: 1m
    input_series:
      - { series: 'star_epoch_lag_seconds{instance="bad", collection="web"}', values: 0+60x20 }
      - { series: 'star_epoch_lag_seconds{instance="slow", collection="web"}', values: 0x10 0+60x9 }
    alert_rule_test:
      - alertname: StarEpochOverdue
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, collection: web }
            exp_annotations:
              summary: bad has not seen the epoch of web close on time.
              description: Check the key holder's rotation and clock, and a gateway's --accept.

  - name: failures, which neither probes nor junk can dilute
    interval: 1m
    input_series:
      - { series: 'star_http_requests_total{instance="bad", route="/", outcome="failed"}', values: 0+10x30 }
      - { series: 'star_http_requests_total{instance="bad", route="/", outcome="ok"}', values: 0+90x30 }
      - {
          series: 'star_http_requests_total{instance="bad", route="/health", outcome="ok"}',
          values: 0+900x30,
        }
      - {
          series: 'star_http_requests_total{instance="bad", route="/web/health", outcome="ok"}',
          values: 0+900x30,
        }
      - {
          series: 'star_http_requests_total{instance="bad", route="other", outcome="refused"}',
          values: 0+900x30,
        }
      - { series: 'star_http_requests_total{instance="busy", route="/", outcome="failed"}', values: 0+1x30 }
      - { series: 'star_http_requests_total{instance="busy", route="/", outcome="ok"}', values: 0+99x30 }
      - { series: 'star_http_requests_total{instance="idle", route="/", outcome="failed"}', values: 0x30 }
    alert_rule_test:
      - alertname: StarRequestsFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad }
            exp_annotations:
              summary: bad fails over 5% of good requests.
              description: Check the load, and a relay's gateway.

  - name: one failed write, but not an old one
    interval: 1m
    input_series:
      - { series: 'star_reports_refused_total{instance="bad", cause="not-written"}', values: 0x18 1 1 }
      - { series: 'star_reports_refused_total{instance="mended", cause="not-written"}', values: 0 1x20 }
      - { series: 'star_reports_refused_total{instance="strict", cause="malformed"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: StarReportsNotWritten
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, cause: not-written }
            exp_annotations:
              summary: bad could not write reports.
              description: Check the disk.

  - name: refusals that are many, both in number and beside what is stored
    interval: 1m
    input_series:
      - { series: 'star_reports_refused_total{instance="bad", cause="too-late"}', values: 0+5x60 }
      - { series: 'star_reports_refused_total{instance="bad", cause="malformed"}', values: 0x60 }
      - { series: 'star_reports_stored_total{instance="bad", collection="web"}', values: 0+10x60 }
      - { series: 'star_reports_stored_total{instance="bad", collection="app"}', values: 0+10x60 }
      - { series: 'star_reports_refused_total{instance="busy", cause="too-late"}', values: 0+5x60 }
      - { series: 'star_reports_stored_total{instance="busy"}', values: 0+100x60 }
      - { series: 'star_reports_refused_total{instance="idle", cause="malformed"}', values: 0 3x60 }
      - { series: 'star_reports_stored_total{instance="idle"}', values: 0x60 }
    alert_rule_test:
      - alertname: StarReportsRefused
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, cause: too-late }
            exp_annotations:
              summary: bad refuses many reports as too-late.
              description: Check the senders' star.json, and --accept and --late.

  - name: many requests over quota, but not a few
    interval: 1m
    input_series:
      - { series: 'star_quota_refusals_total{instance="bad", collection="web"}', values: 0+10x60 }
      - { series: 'star_quota_refusals_total{instance="calm", collection="web"}', values: 0+1x60 }
    alert_rule_test:
      - alertname: StarQuotaRefusals
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, collection: web }
            exp_annotations:
              summary: bad refuses many requests for web as over quota.
              description: Either --quota is too low, or someone is guessing values.

  - name: a batch that waits for hours, but not one that a later run fetches
    interval: 1m
    input_series:
      - { series: 'star_batch_unfetched_seconds{instance="bad", collection="web"}', values: 0+60x420 }
      - { series: 'star_batch_unfetched_seconds{instance="bad", collection="app"}', values: 0x420 }
      - { series: 'star_batch_unfetched_seconds{instance="slow", collection="web"}', values: 0x119 0+60x300 }
      - { series: 'star_batch_unfetched_seconds{instance="mended", collection="web"}', values: 0+60x400 0x19 }
    alert_rule_test:
      - alertname: StarBatchUnfetched
        eval_time: 7h
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, collection: web }
            exp_annotations:
              summary: bad holds a closed epoch of web that nobody has fetched.
              description: Check the collector's timer, token and key, and this server's journal.

  - name: one post that was not written, but not an old one
    interval: 1m
    input_series:
      - { series: 'star_mail_refused_total{instance="bad", cause="not-written"}', values: 0x18 1 1 }
      - { series: 'star_mail_refused_total{instance="mended", cause="not-written"}', values: 0 1x20 }
      - { series: 'star_mail_refused_total{instance="strict", cause="rate-limited"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: StarMailNotWritten
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: critical, instance: bad, cause: not-written }
            exp_annotations:
              summary: bad could not write mail.
              description: Check the disk.

  - name: refused posts that are many, both in number and beside those that are taken
    interval: 1m
    input_series:
      - { series: 'star_mail_refused_total{instance="bad", cause="other-gateway-key"}', values: 0+5x60 }
      - { series: 'star_mail_refused_total{instance="bad", cause="epoch-closed"}', values: 0x60 }
      - {
          series: 'star_http_requests_total{instance="bad", route="/web/mail/N", outcome="ok"}',
          values: 0+10x60,
        }
      - { series: 'star_http_requests_total{instance="bad", route="/eval", outcome="ok"}', values: 0+900x60 }
      - { series: 'star_mail_refused_total{instance="busy", cause="rate-limited"}', values: 0+5x60 }
      - {
          series: 'star_http_requests_total{instance="busy", route="/web/mail/N", outcome="ok"}',
          values: 0+100x60,
        }
      - { series: 'star_mail_refused_total{instance="forms", cause="unknown-form"}', values: 0+5x60 }
      - {
          series: 'star_http_requests_total{instance="forms", route="/web/mail/N", outcome="ok"}',
          values: 0x60,
        }
      - {
          series: 'star_http_requests_total{instance="forms", route="/web/forms/N", outcome="ok"}',
          values: 0+100x60,
        }
      - { series: 'star_mail_refused_total{instance="idle", cause="bad-request"}', values: 0 3x60 }
      - {
          series: 'star_http_requests_total{instance="idle", route="/web/mail/N", outcome="ok"}',
          values: 0x60,
        }
    alert_rule_test:
      - alertname: StarMailRefused
        eval_time: 1h
        exp_alerts:
          - exp_labels: { severity: warning, instance: bad, cause: other-gateway-key }
            exp_annotations:
              summary: bad refuses much mail as other-gateway-key.
              description: Check the clients' config, and --quota.
