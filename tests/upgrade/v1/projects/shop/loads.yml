version: 1
defaults:
  entity: shop.core.loads
assertions:
  - {name: loaded lately, type: freshness, last_modified_field: loaded_at, lookback_interval: 8 hours}
  - {name: done today, type: freshness, last_modified_field: loaded_on, lookback_interval: 1 day, timezone: Europe/Oslo, filters: status = 'done'}
  - {name: known customers, type: field, field: id, condition: {type: references, entity: shop.core.customers, field: id}}
  - {name: a system function, type: dmf, function: null_count, fields: [status], expectation: VALUE < 2}
  - {name: accepted values, type: dmf, function: accepted_values, fields: [status], predicate: "status IN ('done')", expectation: VALUE = 0}
  - {name: a function of our own, type: dmf, function: shop.core.odd_ids, fields: [id], condition: {type: equal_to, value: 1}}
  - {name: a stated id, id: loads_exist, type: volume, condition: {type: greater_than, value: 0}}
  - {name: a raw id, id_raw: raw, type: sql, statement: SELECT MAX(id) FROM loads, condition: {type: equal_to, value: 2}}
  - {name: columns, type: schema, condition: {type: contains, columns: [{name: id, type: number}]}}
  - {name: on each change, entity: shop.core.returns, type: volume, condition: {type: equal_to, value: 0}, schedule: {type: on_table_change}}
  - name: by URN, every six hours
    entity: urn:li:dataset:(urn:li:dataPlatform:snowflake,shop.core.refunds,PROD)
    type: volume
    condition: {type: equal_to, value: 0}
    schedule: {type: interval, interval: 6 hours}
