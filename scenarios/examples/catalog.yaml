services:
  orders: {}
  stock: {}
  payment: {}
  webhooks: {}
  accounts: {}
  totals: {}
