sources:
  - name: shop
    schema: core
    tables: [{name: orders}, {name: customers}]

models:
  - name: sent_orders
    config:
      meta: {owner: shop-data}
    columns:
      - name: id
        data_tests: [not_null, unique]
      - name: customer_id
        data_tests:
          - relationships:
              arguments: {to: "source('shop', 'customers')", field: id}
  - name: big_orders
    columns:
      - name: status
        data_tests:
          - accepted_values:
              arguments: {values: [OPEN, SENT]}
