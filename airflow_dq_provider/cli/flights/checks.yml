version: 1
defaults:
  entity: flights
  type: field
assertions:
  - name: a whole year of flights
    type: volume
    condition: {type: between, min: 300000, max: 400000}
  - name: every airline is known
    field: carrier
    condition: {type: references, entity: airlines, field: carrier}
  - name: every destination is a known airport
    field: dest
    condition: {type: references, entity: airports, field: faa}
  - name: every plane is in the register
    field: tailnum
    condition: {type: references, entity: planes, field: tailnum}
  - name: a flight that left has a plane
    field: tailnum
    condition: {type: is_not_null}
    filters: dep_time is not null

  - name: one weather report for each airport and hour
    entity: weather
    field: [origin, year, month, day, hour]
    metric: duplicate_count
    condition: {type: equal_to, value: 0}
  - name: the wind is below 200 mph
    entity: weather
    field: wind_speed
    metric: max
    condition: {type: less_than, value: 200}
