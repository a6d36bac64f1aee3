version: 1
assertions:
  - name: growth
    entity: shop.core.orders
    type: volume
    change_type: absolute
    condition: {type: equal_to, value: 2}
    schedule: {type: cron, cron: "0 5 * * *"}
  - {name: new ids, entity: shop.core.events, type: freshness, high_watermark_field: id, since_last_check: true}
