project: dbt_shop
dmf_schema: sandbox.dq  # On a real account, a schema of your own.
defaults:
  schedule: {type: on_table_change}
