# Served at /v1/webhook/psp.
psp:
  to: payments
  id_pointer: /id
  group_pointer: /order
  type_pointer: /event
  signature: {header: X-Signature, prefix: "sha256=", secret_env: PSP_SECRET}
