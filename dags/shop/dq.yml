project: shop
dmf_schema: sandbox.dq  # On a real account, a schema of your own.
defaults:
  schedule: {type: cron, cron: "0 5 * * *"}
  owner: shop-data
alerts:
  - to: data_alerts  # An Airflow connection. The sandbox has one of this name, and prints what it receives.
