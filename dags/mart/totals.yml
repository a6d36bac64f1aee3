version: 1
publications:
  - target: shop.mart.daily_totals
    sql: |
      SELECT ordered_on AS day, SUM(amount) AS total
      FROM shop.core.orders
      WHERE status <> 'VOID'
      GROUP BY ordered_on

  - target: shop.mart.big_days
    kind: view
    sql: SELECT day, total FROM daily_totals WHERE total >= 100

defaults:
  entity: shop.mart.daily_totals
  owner: shop-data
assertions:
  - name: every day has sales
    type: field
    field: total
    condition: {type: greater_than, value: 0}

  - name: no days go missing
    type: volume
    change_type: absolute
    baseline: last_pass
    condition: {type: greater_than_or_equal_to, value: 0}

  - name: some day was big
    entity: shop.mart.big_days
    type: volume
    condition: {type: greater_than, value: 0}
