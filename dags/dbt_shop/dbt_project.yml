name: dbt_shop
profile: dbt_shop
models:
  +materialized: table
