services:
  subscriptions:
    indexes: {standing: /standing}
  billing-runs: {}
  payments:
    limits:
      # The gateway allows 5 a second. The 100 ms are for requests that take unequal times to reach it.
      - {per_header: merchant, rate: 5/1100ms, concurrent: 2}
  mail: {}
  ledger: {}
  analytics: {}

topics:
  receipts: {to: [mail, ledger, analytics]}

schedules:
  monthly:
    cron: "0 9 1 * *"
    zone: Europe/Berlin
    missed: all
    to: billing-runs
    type: month-began
