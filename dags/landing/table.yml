# The table that the DAG landing_file loads from the file.
version: 1
defaults:
  entity: orders
assertions:
  - name: every order was loaded
    type: sql
    statement: >
      select count(*) from orders_file
      where status <> 'VOID' and order_id not in (select order_id from orders)
    condition: {type: equal_to, value: 0}
  - name: void orders were left out
    type: field
    field: status
    condition: {type: not_equal_to, value: VOID}
  - name: no order was loaded twice
    type: field
    field: order_id
    metric: duplicate_count
    condition: {type: equal_to, value: 0}
