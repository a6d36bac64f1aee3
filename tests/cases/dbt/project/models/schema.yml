sources:
  - name: shop
    schema: main
    tables:
      - name: orders
        columns:
          - {name: id, data_tests: [not_null, unique]}
      - name: customers
        columns:
          - {name: email, data_tests: [not_null]}
      - name: fresh
        identifier: loads
        config: &limits
          loaded_at_field: loaded_at
          freshness: {warn_after: {count: 12, period: hour}, error_after: {count: 2, period: day}}
      - name: late
        identifier: loads
        config:
          <<: *limits
          loaded_at_field: loaded_at - interval 1 day
      - name: stale
        identifier: loads
        config:
          loaded_at_field: loaded_at
          freshness: {error_after: {count: 90, period: minute}, filter: n > 2}
      - name: queried
        identifier: loads
        config:
          loaded_at_query: select min(loaded_at) from {{ this }}
          freshness: {warn_after: {count: 1, period: day}}

models:
  - name: clean_orders
    config: {alias: orders_clean, materialized: table, tags: [finance]}
    columns:
      - name: status
        data_tests:
          - accepted_values: {arguments: {values: [open, sent]}}
          - not_null: {config: {enabled: false}}
      - name: customer_id
        data_tests:
          - relationships: {arguments: {to: "ref('buyers')", field: id}}
          - relationships: {arguments: {to: "ref('open_orders')", field: customer_id}}
      - name: amount
        data_tests:
          - at_most: {arguments: {most: 50}, config: {warn_if: "> 1", error_if: "> 3"}}
  - name: open_orders
    config: {materialized: ephemeral}
    columns:
      - {name: shipped_on, data_tests: [not_null]}
      - name: status
        data_tests:
          - accepted_values: {arguments: {values: [sent]}}
  - name: buyers
    latest_version: 1
    config: {materialized: table, contract: {enforced: true}}
    columns:
      - {name: id, data_type: int, constraints: [{type: primary_key}]}
      - name: country
        data_type: string
        constraints: [{type: check, expression: length(country) = 2}]
        data_tests: [unique]
    versions: [{v: 1}]
