version: 1
publications:
  - {target: sales.mart.amounts, sql: "SELECT id, amount FROM sales.core.orders"}
  - {target: sales.mart.large_amounts, kind: view, sql: SELECT id FROM sales.mart.amounts WHERE amount > 20}
assertions:
  - {name: growth of the mart, entity: sales.mart.amounts, type: volume, change_type: absolute, condition: {type: between, min: 0, max: 10}}
