version: 1
assertions:
  # qty was a number when its check was written, and a reload made it text.
  - {name: a column changed type, entity: yard.raw.stock, type: field, field: qty, condition: {type: greater_than, value: 0}, meta: {expect: {status: error, value: null}}}
  - {name: its neighbour is still judged, entity: yard.raw.stock, type: field, field: id, condition: {type: is_not_null}, meta: {expect: {status: fail, value: 1}}}
  - {name: the schema check says why, entity: yard.raw.stock, type: schema, condition: {type: contains, columns: [{name: qty, type: number}]}, meta: {expect: {status: fail, value: 1}}}
  # A minimum or a maximum is never rounded to zero.
  - {name: a tiny amount is above zero, entity: yard.raw.dust, type: field, field: tiny, metric: min, condition: {type: greater_than, value: 0}, meta: {expect: {status: pass, value: 1.0e-18}}}
  - {name: a tiny float is below zero, entity: yard.raw.dust, type: field, field: f, metric: min, condition: {type: greater_than_or_equal_to, value: 0}, meta: {expect: {status: fail, value: -2.0e-12}}}
  - {name: a query's tiny result is rounded to zero, entity: yard.raw.dust, type: sql, statement: SELECT MIN(f) FROM dq_table, condition: {type: greater_than_or_equal_to, value: 0}, meta: {expect: {status: pass, value: 0}}}
  - {name: a query can compare a tiny float itself, entity: yard.raw.dust, type: sql, statement: SELECT MIN(f) >= 0 FROM dq_table, condition: {type: is_true}, meta: {expect: {status: fail, value: 0}}}
  - {name: a tiny maximum is above zero, entity: yard.raw.dust, type: field, field: f, metric: max, condition: {type: less_than_or_equal_to, value: 0}, meta: {expect: {status: fail, value: 1.0e-12}}}
  - {name: a tiny float equals itself, entity: yard.raw.dust, type: field, field: f, metric: max, condition: {type: equal_to, value: 1.0e-12}, meta: {expect: {status: pass, value: 1.0e-12}}}
  - {name: a tiny amount is below a tiny limit, entity: yard.raw.dust, type: field, field: tiny, metric: max, condition: {type: greater_than_or_equal_to, value: 4.0e-18}, meta: {expect: {status: fail, value: 3.0e-18}}}
  - {name: a tiny amount is below an ordinary limit, entity: yard.raw.dust, type: field, field: tiny, metric: max, condition: {type: less_than, value: 0.000000001}, meta: {expect: {status: pass, value: 3.0e-18}}}
  - {name: a tiny sum is rounded like any other, entity: yard.raw.dust, type: field, field: tiny, metric: sum, condition: {type: equal_to, value: 0}, meta: {expect: {status: pass, value: 0}}}
  - {name: a minimum of zero is zero, entity: yard.raw.gauges, type: field, field: level, metric: min, condition: {type: equal_to, value: 0}, filters: id < 3, meta: {expect: {status: pass, value: 0}}}
  - {name: an ordinary maximum of floats, entity: yard.raw.gauges, type: field, field: level, metric: max, condition: {type: between, min: 2.5, max: 3}, filters: id < 4, meta: {expect: {status: pass, value: 2.5}}}
  - {name: an ordinary minimum has nine decimals, entity: yard.raw.gauges, type: field, field: fine, metric: min, condition: {type: greater_than_or_equal_to, value: -1}, meta: {expect: {status: pass, value: -1}}}
  - {name: no values have no minimum, entity: yard.raw.gauges, type: field, field: fine, metric: min, condition: {type: less_than, value: 1}, filters: id > 3, meta: {expect: {status: no_data, value: null}}}
  # Huge numbers
  - {name: the mean of huge numbers, entity: yard.raw.dust, type: field, field: units, metric: mean, condition: {type: greater_than, value: 0}, meta: {expect: {status: pass, value: 60000000000000000000000000}}}
  - {name: a huge mean is exact, entity: yard.raw.vault, type: field, field: coins, metric: mean, condition: {type: equal_to, value: 300000000000000000000000002}, filters: id < 3, meta: {expect: {status: pass, value: 300000000000000000000000002}}}
  - {name: a huge negative mean is exact, entity: yard.raw.vault, type: field, field: coins, metric: mean, condition: {type: greater_than, value: -700000000000000000000000001}, filters: id > 2, meta: {expect: {status: fail, value: -700000000000000000000000001}}}
  - {name: a negative mean keeps its fraction, entity: yard.raw.vault, type: field, field: worth, metric: mean, condition: {type: equal_to, value: -0.416666667}, filters: id > 2, meta: {expect: {status: pass, value: -0.416666667}}}
  - {name: a mean beyond 1e28, entity: yard.raw.vault, type: field, field: worth, metric: mean, condition: {type: less_than, value: 2.0e+30}, filters: id < 3, meta: {expect: {status: fail, value: 3.0e+30}}}
  - {name: no values have no mean, entity: yard.raw.vault, type: field, field: coins, metric: mean, condition: {type: less_than, value: 1}, filters: id = 5, meta: {expect: {status: no_data, value: null}}}
  - {name: a huge sum of decimals, entity: yard.raw.vault, type: field, field: worth, metric: sum, condition: {type: equal_to, value: 6000000000000000000000000000000}, filters: id < 3, meta: {expect: {status: pass, value: 6000000000000000000000000000000}}}
  - {name: a huge maximum of decimals, entity: yard.raw.vault, type: field, field: worth, metric: max, condition: {type: less_than, value: 4000000000000000000000000000000}, meta: {expect: {status: fail, value: 4000000000000000000000000000000}}}
  - {name: a huge median, entity: yard.raw.vault, type: field, field: worth, metric: median, condition: {type: equal_to, value: 2000000000000000000000000000000}, filters: id < 4, meta: {expect: {status: pass, value: 2000000000000000000000000000000}}}
  - {name: the deviation of huge numbers, entity: yard.raw.dust, type: field, field: units, metric: stddev, condition: {type: greater_than, value: 1.0e+25}, meta: {expect: {status: pass, value: 1.414213562e+25}}}
  - {name: a share of distinct values, entity: yard.raw.vault, type: field, field: coins, metric: unique_percentage, condition: {type: equal_to, value: 60}, meta: {expect: {status: pass, value: 60}}}
  - {name: a limit beyond the column's range, entity: yard.raw.dust, type: field, field: tiny, condition: {type: between, min: -1.0e+25, max: 1.0e+25}, meta: {expect: {status: pass, value: 0}}}
  # NaN and infinity
  - {name: NaN spoils a min, entity: yard.raw.gauges, type: field, field: level, metric: min, condition: {type: not_equal_to, value: 77}, filters: id < 5, meta: {expect: {status: error, value: null}}}
  - {name: NaN spoils a max, entity: yard.raw.gauges, type: field, field: level, metric: max, condition: {type: not_equal_to, value: 77}, filters: id < 5, meta: {expect: {status: error, value: null}}}
  - {name: NaN spoils a sum, entity: yard.raw.gauges, type: field, field: level, metric: sum, condition: {type: not_equal_to, value: 77}, filters: id < 5, meta: {expect: {status: error, value: null}}}
  - {name: NaN spoils a mean, entity: yard.raw.gauges, type: field, field: level, metric: mean, condition: {type: not_equal_to, value: 77}, filters: id < 5, meta: {expect: {status: error, value: null}}}
  - {name: NaN spoils a median, entity: yard.raw.gauges, type: field, field: level, metric: median, condition: {type: not_equal_to, value: 77}, filters: id < 5, meta: {expect: {status: error, value: null}}}
  - {name: NaN spoils a stddev, entity: yard.raw.gauges, type: field, field: level, metric: stddev, condition: {type: not_equal_to, value: 77}, filters: id < 5, meta: {expect: {status: error, value: null}}}
  - {name: a NaN that is filtered out spoils nothing, entity: yard.raw.gauges, type: field, field: level, metric: median, condition: {type: equal_to, value: 0}, filters: id < 4, meta: {expect: {status: pass, value: 0}}}
  - {name: infinity is no maximum, entity: yard.raw.gauges, type: field, field: level, metric: max, condition: {type: greater_than, value: 0}, filters: id <> 4, meta: {expect: {status: error, value: null}}}
  - {name: infinity does not spoil a minimum, entity: yard.raw.gauges, type: field, field: level, metric: min, condition: {type: equal_to, value: -1.25}, filters: id <> 4, meta: {expect: {status: pass, value: -1.25}}}
  - {name: NaN is not true, entity: yard.raw.gauges, type: field, field: level, condition: {type: is_true}, meta: {expect: {status: fail, value: 2}}}
  - {name: NaN is not false, entity: yard.raw.gauges, type: field, field: level, condition: {type: is_false}, meta: {expect: {status: fail, value: 4}}}
