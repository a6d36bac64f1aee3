project: shop
dmf_schema: sandbox.dq
defaults:
  schedule: {type: cron, cron: "0 5 * * *"}
