# Each check is named for the outcome and the value that Soda Core 4.28 gave it, on the rows in tables.sql.
dataset: shop/main/orders
filter: id <= ${var.LAST}
variables:
  LAST: {default: 8}
columns:
  - name: id
    data_type: integer
    checks:
      - missing: {name: pass 0 no id is missing}
  - name: quantity
    data_type: integer
    missing_values: [9]
    checks:
      - missing: {name: fail 4 the column's missing values}
      - aggregate: {name: pass 6 the sum leaves them out, function: sum, threshold: {must_be: 6}}
      - aggregate:
          name: fail 1.5 a mean above an open end
          qualifier: mean
          function: avg
          threshold: {must_be_between: {greater_than: 1.5, less_than_or_equal: 2}}
      - invalid: {name: fail 2 above a maximum, valid_max: 1}
      - invalid: {name: fail 2 of an expression, qualifier: next, column_expression: quantity + 1, valid_min: 3, missing_values: [10]}
      - duplicate: {name: fail 2 surplus rows of an expression, column_expression: quantity * 2, missing_values: [18]}
  - name: status
    data_type: varchar
    missing_values: [NA]
    valid_values: [a]
    checks:
      - missing:
          name: warn 50 two thresholds
          threshold: {metric: percent, must_be_less_than: 60, additional: {must_be_less_than: 50, level: warn}}
      - missing: {name: fail 5 the check's list replaces the column's, qualifier: own, missing_values: [a, null]}
      - missing: {name: fail 3 a format replaces the column's list, qualifier: format, missing_format: {name: x, regex: x}}
      - invalid: {name: fail 1 the column's valid values}
      - invalid:
          name: pass 37.5 a percentage of all rows
          qualifier: own
          valid_values: [xbx]
          threshold: {metric: percent, must_be_less_than_or_equal: 37.5}
      - invalid: {name: fail 4 no value is valid, qualifier: none, valid_values: []}
      - invalid: {name: fail 3 a regex matches anywhere, qualifier: b, valid_values: [a, xbx], valid_format: {name: b, regex: b}}
      - invalid: {name: pass 0 any rule replaces the column's, qualifier: other, invalid_values: [z]}
      - duplicate: {name: fail 2 surplus rows}
      - duplicate: {name: warn 50 of the rows that are not missing, qualifier: share, threshold: {metric: percent, level: warn}}
      - aggregate: {name: pass 1.5 a mean length, function: avg_length, threshold: {must_be_less_than: 2}}
  - name: country
    checks:
      - invalid: {name: fail 2 a reference, valid_reference_data: {dataset: shop/main/countries, column: code}}
      - invalid:
          name: fail 3 a reference and a rule
          qualifier: both
          valid_reference_data: {dataset: shop/main/countries, column: code}
          invalid_values: [SE]
  - name: day
    data_type: date
checks:
  - row_count: {name: pass 8 the contract's filter}
  - row_count: {name: fail 0 both filters, qualifier: none, filter: id > 8}
  - row_count:
      name: fail 8 at an end that is not allowed
      qualifier: open
      threshold: {must_be_not_between: {less_than: 3, greater_than: 8}}
  - row_count:
      name: pass 8 at an end that is allowed
      qualifier: closed
      threshold: {must_be_not_between: {less_than: 3, greater_than_or_equal: "${var.LAST}"}}
  - duplicate: {name: fail 3 NULL is a value in a tuple, columns: [quantity, status]}
  - duplicate: {name: fail 50 a percentage of all rows, qualifier: share, columns: [quantity], threshold: {metric: percent}}
  - failed_rows: {name: fail 3 an expression, expression: quantity > 1}
  - failed_rows:
      name: pass 37.5 NULL rows are in the total
      qualifier: share
      expression: quantity > 1
      threshold: {metric: percent, must_be_less_than: 40}
  - failed_rows: {name: fail 9 a query has no filter, qualifier: query, query: SELECT * FROM orders}
  - failed_rows:
      name: pass 50 of the rows tested
      qualifier: tested
      query: SELECT * FROM orders
      rows_tested_query: SELECT 18
      threshold: {metric: percent, must_be: 50}
  - metric: {name: pass 8 only the contract's filter, expression: COUNT(*), filter: id = 1, threshold: {must_not_be: 1}}
  - metric:
      name: pass 9 the first column of the first row
      qualifier: query
      query: SELECT id, 0 FROM orders ORDER BY id DESC
      threshold: {must_be_greater_than: 8}
  - schema: {name: pass 0 all columns in their order}
