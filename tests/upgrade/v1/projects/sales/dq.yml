project: sales
dmf_schema: sandbox.dq
defaults:
  schedule: {type: cron, cron: "0 5 * * *"}
environments:
  eu:
    rename: {sales: sales_eu}
    datahub: {env: DEV}
