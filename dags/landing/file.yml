# The file as it lands. Try it with: airflow-dq check dags/landing/file.yml
version: 1
defaults:
  entity: orders_file
assertions:
  - name: the agreed columns
    type: schema
    condition:
      type: exact_match
      columns:
        - {name: order_id, type: number}
        - {name: ordered_on, type: date}
        - {name: country, type: string}
        - {name: status, type: string}
        - {name: amount, type: number}
  - name: the file has orders
    type: volume
    condition: {type: greater_than, value: 0}
  - name: every order has an id
    type: field
    field: order_id
    condition: {type: is_not_null}
  - name: no order comes twice
    type: field
    field: order_id
    metric: duplicate_count
    condition: {type: equal_to, value: 0}
  - name: statuses are known
    type: field
    field: status
    condition: {type: in, value: [OPEN, PAID, VOID]}
    exclude_nulls: false
  - name: amounts are positive
    type: field
    field: amount
    condition: {type: greater_than, value: 0}
    exclude_nulls: false
    filters: status <> 'VOID'
