version: 1
defaults:
  entity: sales.core.orders
assertions:
  - {name: growth, type: volume, change_type: absolute, condition: {type: between, min: 0, max: 10}}
  - {name: revenue growth, type: field, field: amount, metric: sum, change_type: percentage, condition: {type: less_than, value: 500}}
  - {name: amounts are present, id: amounts, type: field, field: amount, condition: {type: is_not_null}, incident: true}
  - {name: new ids, entity: sales.core.events, type: freshness, high_watermark_field: id, since_last_check: true}
  - {name: new times, entity: sales.core.events, type: freshness, last_modified_field: loaded_at, since_last_check: true}
  - {name: new writes, entity: sales.core.events, type: freshness, source_type: information_schema, since_last_check: true}
