# Evaluated at 2026-03-01T12:00:00Z.
version: 1
defaults: {entity: yard.raw.parcels}
assertions:
  - name: an unknown outcome is not considered
    type: row
    expression: arrived >= sent -- or it is still on its way
    failure_threshold: {type: percentage, value: 10}
    meta: {expect: {status: fail, value: 25}}
  - name: an unknown outcome fails on request
    type: row
    expression: arrived >= sent
    exclude_nulls: false
    meta: {expect: {status: fail, value: 2}}
  - name: a filter guards an expression
    type: row
    expression: 6 / (lane - 1) > 1
    filters: lane <> 1
    meta: {expect: {status: fail, value: 1}}
  - name: an expression with a subquery
    type: row
    expression: EXISTS (SELECT 1 FROM lanes AS l WHERE l.lane = parcels.lane)
    filters: id > 1
    meta: {expect: {status: fail, value: 1}}

  - name: a combination is not its parts
    type: field
    field: [depot, lane]
    condition: {type: references, entity: yard.raw.lanes, field: [depot, lane]}
    meta: {expect: {status: fail, value: 2}}
  - name: a combination with a null is not considered
    type: field
    field: [depot, lane]
    condition: {type: references, entity: yard.raw.lanes, field: [depot, lane]}
    failure_threshold: {type: percentage, value: 50}
    meta: {expect: {status: pass, value: 50}}
  - name: a combination with a null fails on request
    type: field
    field: [depot, lane]
    condition: {type: references, entity: yard.raw.lanes, field: [depot, lane]}
    exclude_nulls: false
    meta: {expect: {status: fail, value: 3}}

  - name: the rows that a query returns
    type: sql
    failing_rows: SELECT depot FROM parcels GROUP BY depot HAVING COUNT(*) > 1
    meta: {expect: {status: fail, value: 2}}
  - name: a query that returns no rows
    type: sql
    failing_rows: SELECT * FROM dq_table WHERE id < 0
    meta: {expect: {status: pass, value: 0}}
  - name: dq_table under a filter
    type: sql
    statement: SELECT SUM(dq_table.id) FROM dq_table
    filters: depot = 'south' OR depot IS NULL
    condition: {type: equal_to, value: 12}
    meta: {expect: {status: pass, value: 12}}
  - name: dq_table twice, with aliases, under a window
    type: sql
    failing_rows: SELECT a.id FROM dq_table AS a JOIN dq_table b ON a.sent = b.sent AND a.id < b.id
    window: {field: sent, last: 2 days}
    meta: {expect: {status: fail, value: 1}}
  - name: dq_table inside a WITH
    type: sql
    statement: WITH kept AS (SELECT id FROM dq_table) SELECT MAX(id) FROM kept
    per: {field: sent, period: day}
    condition: {type: equal_to, value: 4}
    meta: {expect: {status: pass, value: 4}}
  - name: a WITH clause called dq_table keeps its meaning
    type: sql
    statement: WITH dq_table AS (SELECT 7 AS id) SELECT SUM(id) FROM dq_table
    condition: {type: equal_to, value: 7}
    meta: {expect: {status: pass, value: 7}}

  - name: a window has its end and not its start
    type: volume
    window: {field: sent, last: 1 day, offset: 12 hours}
    condition: {type: equal_to, value: 1}
    meta: {expect: {status: pass, value: 1}}
  - name: a date is its midnight in the zone
    type: volume
    window: {field: sent, last: 12 hours}
    timezone: America/New_York
    condition: {type: equal_to, value: 1}
    meta: {expect: {status: pass, value: 1}}
  - name: a window on text
    type: volume
    window: {field: scanned, last: 36 hours, read_as: timestamp}
    condition: {type: equal_to, value: 2}
    meta: {expect: {status: pass, value: 2}}
  - name: a window on epoch numbers
    type: volume
    window: {field: scanned_ms, last: 36 hours, read_as: epoch_milliseconds}
    condition: {type: equal_to, value: 2}
    meta: {expect: {status: pass, value: 2}}
  - name: a day in another zone
    type: field
    field: id
    metric: sum
    per: {field: scanned_ms, period: day, read_as: epoch_milliseconds}
    timezone: Europe/Oslo
    condition: {type: equal_to, value: 3}
    meta: {expect: {status: pass, value: 3}}
  - name: a week ends on Sunday night
    type: volume
    per: {field: sent, period: week}
    condition: {type: equal_to, value: 1}
    meta: {expect: {status: pass, value: 1}}
  - name: a time that cannot be read belongs to any window
    entity: yard.raw.lanes
    type: field
    field: lane
    window: {field: opened, last: 1 hour, read_as: date}
    condition: {type: greater_than, value: 0}
    meta: {expect: {status: error, value: null}}
  - name: nor does it pass in a query
    entity: yard.raw.lanes
    type: sql
    failing_rows: SELECT * FROM dq_table WHERE lane < 0
    window: {field: opened, last: 1 hour, read_as: date}
    meta: {expect: {status: error, value: null}}
  - name: nor do milliseconds that are read as seconds
    type: field
    field: id
    metric: null_count
    window: {field: scanned_ms, last: 1 day, read_as: epoch_seconds}
    condition: {type: equal_to, value: 0}
    meta: {expect: {status: error, value: null}}
  - name: unless a filter leaves it out
    entity: yard.raw.lanes
    type: volume
    per: {field: opened, period: month, read_as: date}
    filters: depot = 'north'
    condition: {type: equal_to, value: 2}
    meta: {expect: {status: pass, value: 2}}

  - name: a member that is absent or null
    type: field
    field: label
    path: to.town
    condition: {type: is_not_null}
    meta: {expect: {status: fail, value: 3}}
  - name: a value that cannot be read is considered, and fails
    type: field
    field: label
    path: kg
    read_as: number
    condition: {type: greater_than, value: 0}
    failure_threshold: {type: percentage, value: 0}
    meta: {expect: {status: fail, value: 33.333333333}}
  - name: the earliest date
    type: field
    field: sent
    metric: min
    condition: {type: greater_than_or_equal_to, value: 2026-02-28}
    meta: {expect: {status: fail, value: 1771545600}}
  - name: days without a parcel
    type: field
    field: sent
    metric: missing_period_count
    period: day
    condition: {type: equal_to, value: 0}
    meta: {expect: {status: fail, value: 6}}

  - name: freshness of text
    type: freshness
    last_modified_field: scanned
    read_as: timestamp
    lookback_interval: 2 hours
    meta: {expect: {status: fail, value: 9000}}
  - name: freshness of epoch numbers
    type: freshness
    last_modified_field: scanned_ms
    read_as: epoch_milliseconds
    lookback_interval: 3 hours
    timezone: Asia/Tokyo
    meta: {expect: {status: pass, value: 9000}}
  - name: freshness of a time that cannot be read
    entity: yard.raw.lanes
    type: freshness
    last_modified_field: opened
    read_as: date
    lookback_interval: 3 days
    meta: {expect: {status: error, value: null}}
