services:
  subscriptions:
    indexes: {standing: /standing}
  billing-runs: {}
  payments:
    limits:
      - {per_header: merchant, rate: 5/s, concurrent: 2}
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
