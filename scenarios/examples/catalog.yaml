services:
  orders: {}
  stock: {}
  payment: {}
  webhooks: {}
  accounts: {}
  totals: {}
  seats: {}
  carts: {}
  # A sender of webhooks may repeat one for days.
  payments: {id_window: 3d}
