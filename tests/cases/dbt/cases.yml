# Tests on the tables of setup.sql. Under "dbt" are the status and the failures that dbt 1.11.17 gave on DuckDB, with
# dbt_utils 1.4.1 and dbt_expectations 0.10. Under "on_postgres" are those on PostgreSQL, where they differ.
# "compiled" marks a test that runs from dbt's SQL, and so is compared only where the real packages are at hand.
missing_ids:
  {test: not_null, table: orders, column: id, dbt: [fail, 2]}
missing_expression:
  {test: not_null, table: orders, column: amount + weight, dbt: [fail, 2]}
missing_quoted:
  {test: not_null, table: customers, column: '"Nick Name"', dbt: [fail, 1]}
missing_where:
  {test: not_null, table: orders, column: shipped_on, config: {where: status = 'open' or status is null}, dbt: [fail,
     3]}
missing_limit:
  {test: not_null, table: orders, column: note, config: {limit: 3}, dbt: [fail, 3]}
missing_limit_zero:
  {test: not_null, table: orders, column: note, config: {limit: 0}, compiled: true, dbt: [pass, 0]}
missing_only_warns:
  {test: not_null, table: orders, column: line, config: {severity: Warn}, dbt: [warn, 4]}
missing_below_warning:
  {test: not_null, table: orders, column: line, config: {severity: warn, warn_if: '>4'}, dbt: [pass, 0]}
missing_below_error:
  {test: not_null, table: orders, column: line, config: {error_if: '>4'}, dbt: [warn, 4]}
missing_at_error:
  {test: not_null, table: orders, column: line, config: {error_if: '>=4', warn_if: '>2'}, dbt: [fail, 4]}
missing_error_before_warning:
  {test: not_null, table: orders, column: line, config: {warn_if: '>10'}, dbt: [fail, 4]}
missing_between:
  {test: not_null, table: orders, column: line, config: {error_if: between 5 and 9, warn_if: 'in (1, 4)'}, dbt: [warn,
     4]}
missing_expected:
  {test: not_null, table: orders, column: id, config: {error_if: <> 2, warn_if: not between 1 and 3}, dbt: [pass, 0]}
missing_calculated:
  {test: not_null, table: orders, column: line, config: {fail_calc: count(*) * 10, error_if: '>50'}, compiled: true,
   dbt: [warn, 40]}
missing_where_goes_on:
  {test: not_null, table: orders, column: note, config: {where: id > 0 limit 2}, compiled: true, dbt: [fail, 2]}
repeated_ids:
  {test: unique, table: orders, column: id, dbt: [fail, 2]}
repeated_limit:
  {test: unique, table: orders, column: id, config: {limit: 1}, dbt: [fail, 1]}
repeated_where:
  {test: unique, table: orders, column: id, config: {where: status <> 'lost', error_if: '>1'}, dbt: [warn, 1]}
repeated_rows:
  {test: unique, table: orders, column: id, config: {fail_calc: 'coalesce(sum(n_records), 0)'}, compiled: true, dbt: [
     fail, 5]}
repeated_expression:
  {test: unique, table: orders, column: customer_id || '-' || line, compiled: true, dbt: [fail, 1]}
repeated_nothing:
  {test: unique, table: returns, column: id, dbt: [pass, 0]}
statuses:
  {test: accepted_values, table: orders, column: status, arguments: {values: [open, sent, void]}, dbt: [fail, 2]}
statuses_limit:
  {test: accepted_values, table: orders, column: status, arguments: {values: [open]}, config: {limit: 2, error_if: '>2'},
   dbt: [warn, 2]}
lines_quoted:
  {test: accepted_values, table: orders, column: line, arguments: {values: [1, 2]}, dbt: [fail, 1]}
lines_unquoted:
  {test: accepted_values, table: orders, column: line, arguments: {values: [1], quote: false}, dbt: [fail, 2]}
flags:
  {test: accepted_values, table: customers, column: active, arguments: {values: [true], quote: false}, dbt: [fail, 1]}
flags_quoted:
  {test: accepted_values, table: customers, column: active, arguments: {values: [true, false]}, dbt: [pass, 0]}
days:
  {test: accepted_values, table: orders, column: ordered_on, arguments: {values: ['2024-03-01', '2024-03-02']}, dbt: [
     fail, 3]}
countries_in_own_quotes:
  {test: accepted_values, table: customers, column: country, arguments: {values: ['''NO''', '''SE'''], quote: false},
   dbt: [fail, 2]}
nicknames_escaped:
  {test: accepted_values, table: customers, column: '"Nick Name"', arguments: {values: [O''Neil, Al]}, compiled: true,
   dbt: [fail, 2]}
statuses_from_jinja:
  {test: accepted_values, table: orders, column: status, arguments: {values: ['{{ var(''first'', ''open'') }}', sent]},
   compiled: true, dbt: [fail, 3]}
orphans:
  {test: relationships, table: orders, column: customer_id, arguments: {to: 'source(''shop'', ''customers'')', field: id},
   dbt: [fail, 3]}
orphans_where:
  {test: relationships, table: orders, column: customer_id, arguments: {to: 'source(''shop'', ''customers'')', field: id},
   config: {where: status = 'sent'}, dbt: [fail, 1]}
orphans_of_nothing:
  {test: relationships, table: orders, column: id, arguments: {to: 'source(''shop'', ''returns'')', field: id}, dbt: [
     fail, 8]}
orphans_of_itself:
  {test: relationships, table: orders, column: customer_id, arguments: {to: 'source(''shop'', ''orders'')', field: id},
   dbt: [fail, 2]}
range:
  {test: dbt_utils.accepted_range, table: orders, column: amount, arguments: {min_value: 0, max_value: 100}, dbt: [
     fail, 2]}
range_exclusive:
  {test: dbt_utils.accepted_range, table: orders, column: amount, arguments: {min_value: 0, max_value: 100, inclusive: false},
   dbt: [fail, 5]}
range_from:
  {test: dbt_utils.accepted_range, table: orders, column: weight, arguments: {min_value: 0.5, inclusive: false}, dbt: [
     fail, 2]}
range_up_to:
  {test: dbt_utils.accepted_range, table: orders, column: weight, arguments: {max_value: 3}, dbt: [fail, 2]}
range_reversed:
  {test: dbt_utils.accepted_range, table: orders, column: line, arguments: {min_value: 3, max_value: 1}, dbt: [fail,
     6]}
range_of_sql:
  {test: dbt_utils.accepted_range, table: orders, column: shipped_on, arguments: {min_value: ordered_on, max_value: date
   '2024-03-10'}, dbt: [fail, 2]}
any_note:
  {test: dbt_utils.at_least_one, table: orders, column: note, dbt: [fail, 1]}
any_return:
  {test: dbt_utils.at_least_one, table: returns, column: id, dbt: [fail, 1]}
any_line_by_status:
  {test: dbt_utils.at_least_one, table: orders, column: line, arguments: {group_by_columns: [status]}, dbt: [fail, 3]}
any_line_by_status_lenient:
  {test: dbt_utils.at_least_one, table: orders, column: line, arguments: {group_by_columns: [status]}, config: {error_if: '>5'},
   compiled: true, dbt: [warn, 3]}
holds:
  {test: dbt_utils.expression_is_true, table: orders, arguments: {expression: shipped_on >= ordered_on}, dbt: [fail,
     1]}
holds_on_column:
  {test: dbt_utils.expression_is_true, table: orders, column: amount, arguments: {expression: '> 0'}, config: {where: id
   is not null}, dbt: [fail, 2]}
holds_with_subquery:
  {test: dbt_utils.expression_is_true, table: orders, arguments: {expression: amount < (select max(id) * 10 from customers)},
   dbt: [fail, 3]}
forbidden:
  {test: dbt_utils.not_accepted_values, table: orders, column: status, arguments: {values: [lost, void, gone]}, dbt: [
     fail, 2]}
constant:
  {test: dbt_utils.not_constant, table: orders, column: status, config: {where: id = 9 and line = 2}, dbt: [fail, 1]}
constant_without_values:
  {test: dbt_utils.not_constant, table: orders, column: note, dbt: [pass, 0]}
constant_by_day:
  {test: dbt_utils.not_constant, table: orders, column: status, arguments: {group_by_columns: [ordered_on]}, dbt: [
     fail, 4]}
empty:
  {test: dbt_utils.not_empty_string, table: customers, column: email, dbt: [fail, 2]}
empty_untrimmed:
  {test: dbt_utils.not_empty_string, table: customers, column: email, arguments: {trim_whitespace: false}, dbt: [fail,
     1]}
proportion_at_limit:
  {test: dbt_utils.not_null_proportion, table: orders, column: id, arguments: {at_least: 0.8}, dbt: [pass, 0]}
proportion_over:
  {test: dbt_utils.not_null_proportion, table: orders, column: id, arguments: {at_least: 0.1, at_most: 0.7}, dbt: [
     fail, 1]}
proportion_of_nothing:
  {test: dbt_utils.not_null_proportion, table: returns, column: id, arguments: {at_least: 0.5}, dbt: [pass, 0]}
proportion_by_status:
  {test: dbt_utils.not_null_proportion, table: orders, column: id, arguments: {at_least: 0.9, group_by_columns: [status]},
   dbt: [fail, 2]}
orphans_from:
  {test: dbt_utils.relationships_where, table: orders, column: customer_id, arguments: {to: 'source(''shop'', ''customers'')',
     field: id, from_condition: status = 'lost'}, dbt: [fail, 2]}
orphans_to:
  {test: dbt_utils.relationships_where, table: orders, column: customer_id, arguments: {to: 'source(''shop'', ''customers'')',
     field: id, to_condition: active}, compiled: true, dbt: [fail, 5]}
combination:
  {test: dbt_utils.unique_combination_of_columns, table: orders, arguments: {combination_of_columns: [customer_id, line]},
   dbt: [fail, 3]}
combination_quoted:
  {test: dbt_utils.unique_combination_of_columns, table: customers, arguments: {combination_of_columns: [Nick Name],
     quote_columns: true}, dbt: [fail, 1]}
same_count:
  {test: dbt_utils.equal_rowcount, table: orders, arguments: {compare_model: 'source(''shop'', ''customers'')'}, compiled: true,
   dbt: [fail, 4]}
fewer:
  {test: dbt_utils.fewer_rows_than, table: orders, arguments: {compare_model: 'source(''shop'', ''customers'')'}, compiled: true,
   dbt: [fail, 4]}
equal:
  {test: dbt_utils.equality, table: orders, arguments: {compare_model: 'source(''shop'', ''customers'')', compare_columns: [
   id]}, compiled: true, dbt: [fail, 4]}
same_cardinality:
  {test: dbt_utils.cardinality_equality, table: orders, column: customer_id, arguments: {to: 'source(''shop'', ''customers'')',
     field: id}, compiled: true, dbt: [fail, 7]}
recent:
  {test: dbt_utils.recency, table: orders, arguments: {field: ordered_on, datepart: day, interval: 7}, compiled: true,
   dbt: [fail, 1]}
sequence:
  {test: dbt_utils.sequential_values, table: customers, column: id, compiled: true, dbt: [pass, 0]}
no_overlap:
  {test: dbt_utils.mutually_exclusive_ranges, table: orders, arguments: {lower_bound_column: ordered_on, upper_bound_column: shipped_on},
   config: {where: shipped_on is not null}, compiled: true, dbt: [fail, 4]}
is_null:
  {test: dbt_expectations.expect_column_values_to_be_null, table: orders, column: shipped_on, arguments: {row_condition: status
   <> 'sent'}, dbt: [fail, 4]}
is_not_null:
  {test: dbt_expectations.expect_column_values_to_not_be_null, table: orders, column: line, arguments: {row_condition: amount
   > 0 or amount is null}, config: {where: id = 3 or id = 6}, dbt: [fail, 3]}
between:
  {test: dbt_expectations.expect_column_values_to_be_between, table: orders, column: amount, arguments: {min_value: 0,
     max_value: 100, row_condition: id > 1}, dbt: [fail, 2]}
between_strictly:
  {test: dbt_expectations.expect_column_values_to_be_between, table: orders, column: weight, arguments: {min_value: 0,
     max_value: 3, strictly: true}, dbt: [fail, 5]}
between_days:
  {test: dbt_expectations.expect_column_values_to_be_between, table: orders, column: ordered_on, arguments: {min_value: '''2024-03-02''',
     max_value: '''2024-03-04'''}, dbt: [fail, 4]}
lengths:
  {test: dbt_expectations.expect_column_value_lengths_to_be_between, table: orders, column: code, arguments: {min_value: 3,
     max_value: 4}, dbt: [fail, 1]}
lengths_strictly:
  {test: dbt_expectations.expect_column_value_lengths_to_be_between, table: orders, column: code, arguments: {min_value: 3,
     max_value: 4, strictly: true}, dbt: [fail, 9]}
length:
  {test: dbt_expectations.expect_column_value_lengths_to_equal, table: orders, column: code, arguments: {value: 3},
   dbt: [fail, 4]}
in_set:
  {test: dbt_expectations.expect_column_values_to_be_in_set, table: orders, column: status, arguments: {value_set: [
   open, sent]}, dbt: [fail, 5]}
in_set_of_numbers:
  {test: dbt_expectations.expect_column_values_to_be_in_set, table: orders, column: line, arguments: {value_set: [1,
   2], quote_values: false}, dbt: [fail, 5]}
not_in_set:
  {test: dbt_expectations.expect_column_values_to_not_be_in_set, table: orders, column: status, arguments: {value_set: [
   lost, void]}, dbt: [fail, 3]}
not_in_set_listed_twice:
  {test: dbt_expectations.expect_column_values_to_not_be_in_set, table: orders, column: status, arguments: {value_set: [
   lost, lost]}, compiled: true, dbt: [fail, 4]}
distinct_in_set:
  {test: dbt_expectations.expect_column_distinct_values_to_be_in_set, table: orders, column: status, arguments: {value_set: [
   open, sent]}, dbt: [fail, 4]}
regex:
  {test: dbt_expectations.expect_column_values_to_match_regex, table: orders, column: code, arguments: {regex: A-\d},
   dbt: [fail, 2], on_postgres: [fail, 3]}
regex_anchored:
  {test: dbt_expectations.expect_column_values_to_match_regex, table: orders, column: code, arguments: {regex: '^A-[0-9]$'},
   dbt: [fail, 6], on_postgres: [fail, 7]}
regex_with_flags:
  {test: dbt_expectations.expect_column_values_to_match_regex, table: orders, column: code, arguments: {regex: ^a-,
     flags: i}, compiled: true, dbt: [fail, 2], on_postgres: [fail, 3]}
not_regex:
  {test: dbt_expectations.expect_column_values_to_not_match_regex, table: orders, column: code, arguments: {regex: '[0-9]{2}'},
   dbt: [fail, 3]}
regexes:
  {test: dbt_expectations.expect_column_values_to_match_regex_list, table: orders, column: code, arguments: {regex_list: [
   ^A, ^B]}, compiled: true, dbt: [fail, 2], on_postgres: [fail, 3]}
like:
  {test: dbt_expectations.expect_column_values_to_match_like_pattern, table: customers, column: email, arguments: {
     like_pattern: '%@%.%'}, dbt: [fail, 3]}
not_like:
  {test: dbt_expectations.expect_column_values_to_not_match_like_pattern, table: orders, column: code, arguments: {
     like_pattern: A-_}, dbt: [fail, 3]}
like_any:
  {test: dbt_expectations.expect_column_values_to_match_like_pattern_list, table: orders, column: code, arguments: {
     like_pattern_list: [A%, B%]}, dbt: [fail, 2]}
not_like_all:
  {test: dbt_expectations.expect_column_values_to_not_match_like_pattern_list, table: orders, column: code, arguments: {
     like_pattern_list: [A%, B%], match_on: all}, dbt: [fail, 7]}
values_unique:
  {test: dbt_expectations.expect_column_values_to_be_unique, table: orders, column: id, dbt: [fail, 2]}
values_unique_or:
  {test: dbt_expectations.expect_column_values_to_be_unique, table: orders, column: id, arguments: {row_condition: amount
   < 50 or line = 2}, compiled: true, dbt: [fail, 2]}
compound:
  {test: dbt_expectations.expect_compound_columns_to_be_unique, table: orders, arguments: {column_list: [customer_id,
   line]}, dbt: [fail, 2]}
compound_complete:
  {test: dbt_expectations.expect_compound_columns_to_be_unique, table: orders, arguments: {column_list: [customer_id,
   line], ignore_row_if: any_value_is_missing}, dbt: [fail, 1]}
greater:
  {test: dbt_expectations.expect_column_pair_values_A_to_be_greater_than_B, table: orders, arguments: {column_A: shipped_on,
     column_B: ordered_on}, dbt: [fail, 2]}
greater_or_equal:
  {test: dbt_expectations.expect_column_pair_values_A_to_be_greater_than_B, table: orders, arguments: {column_A: shipped_on,
     column_B: ordered_on, or_equal: true}, dbt: [fail, 1]}
pair_equal:
  {test: dbt_expectations.expect_column_pair_values_to_be_equal, table: orders, arguments: {column_A: id, column_B: customer_id},
   dbt: [fail, 6]}
rows:
  {test: dbt_expectations.expect_table_row_count_to_be_between, table: orders, arguments: {min_value: 1, max_value: 10},
   dbt: [pass, 0]}
rows_strictly:
  {test: dbt_expectations.expect_table_row_count_to_be_between, table: orders, arguments: {max_value: 10, strictly: true},
   config: {error_if: '>1'}, dbt: [warn, 1]}
rows_by_status:
  {test: dbt_expectations.expect_table_row_count_to_be_between, table: orders, arguments: {min_value: 2, group_by: [
   status]}, dbt: [fail, 3]}
rows_of_nothing:
  {test: dbt_expectations.expect_table_row_count_to_be_between, table: returns, arguments: {min_value: 1}, dbt: [fail,
     1]}
rows_of_no_groups:
  {test: dbt_expectations.expect_table_row_count_to_be_between, table: returns, arguments: {min_value: 1, group_by: [
   reason]}, dbt: [pass, 0]}
rows_exactly:
  {test: dbt_expectations.expect_table_row_count_to_equal, table: orders, arguments: {value: 3, row_condition: status
   = 'sent'}, dbt: [pass, 0]}
smallest:
  {test: dbt_expectations.expect_column_min_to_be_between, table: orders, column: amount, arguments: {min_value: 0},
   dbt: [fail, 1]}
largest:
  {test: dbt_expectations.expect_column_max_to_be_between, table: orders, column: ordered_on, arguments: {max_value: '''2024-03-09'''},
   dbt: [pass, 0]}
mean_by_status:
  {test: dbt_expectations.expect_column_mean_to_be_between, table: orders, column: amount, arguments: {min_value: 0,
     max_value: 50, group_by: [status]}, dbt: [fail, 2]}
mean_of_nothing:
  {test: dbt_expectations.expect_column_mean_to_be_between, table: returns, column: amount, arguments: {min_value: 1},
   dbt: [pass, 0]}
total:
  {test: dbt_expectations.expect_column_sum_to_be_between, table: orders, column: weight, arguments: {min_value: 23,
     strictly: true}, dbt: [fail, 1]}
spread:
  {test: dbt_expectations.expect_column_stdev_to_be_between, table: orders, column: weight, arguments: {max_value: 2.3},
   dbt: [fail, 1]}
median:
  {test: dbt_expectations.expect_column_median_to_be_between, table: orders, column: weight, arguments: {min_value: 3},
   compiled: true, dbt: [fail, 1]}
different:
  {test: dbt_expectations.expect_column_unique_value_count_to_be_between, table: orders, column: status, arguments: {
     max_value: 4}, dbt: [fail, 1]}
different_exactly:
  {test: dbt_expectations.expect_column_distinct_count_to_equal, table: orders, column: line, arguments: {value: 3},
   dbt: [pass, 0]}
different_more:
  {test: dbt_expectations.expect_column_distinct_count_to_be_greater_than, table: orders, column: line, arguments: {
     value: 3}, dbt: [fail, 1]}
different_fewer:
  {test: dbt_expectations.expect_column_distinct_count_to_be_less_than, table: orders, column: code, arguments: {value: 2,
     group_by: [status]}, dbt: [fail, 3]}
increasing:
  {test: dbt_expectations.expect_column_values_to_be_increasing, table: customers, column: id, compiled: true, dbt: [
     pass, 0]}
casing:
  {test: dbt_expectations.expect_column_values_to_have_consistent_casing, table: orders, column: status, compiled: true,
   dbt: [fail, 1]}
other_count:
  {test: dbt_expectations.expect_table_row_count_to_equal_other_table, table: orders, arguments: {compare_model: 'source(''shop'',
   ''customers'')'}, compiled: true, dbt: [fail, 1]}
recent_data:
  {test: dbt_expectations.expect_row_values_to_have_recent_data, table: orders, column: ordered_on, arguments: {datepart: day,
     interval: 1}, compiled: true, dbt: [fail, 1]}
exists:
  {test: dbt_expectations.expect_column_to_exist, table: orders, column: STATUS, dbt: [pass, 0]}
absent:
  {test: dbt_expectations.expect_column_to_exist, table: orders, column: discount, dbt: [fail, 1]}
misplaced:
  {test: dbt_expectations.expect_column_to_exist, table: orders, column: line, arguments: {column_index: 2}, dbt: [
     fail, 1]}
of_type:
  {test: dbt_expectations.expect_column_values_to_be_of_type, table: orders, column: ordered_on, arguments: {column_type: date},
   dbt: [pass, 0]}
of_other_type:
  {test: dbt_expectations.expect_column_values_to_be_of_type, table: orders, column: id, arguments: {column_type: bigint},
   dbt: [fail, 1]}
contains:
  {test: dbt_expectations.expect_table_columns_to_contain_set, table: returns, arguments: {column_list: [id, day, shop]},
   dbt: [fail, 2]}
matches:
  {test: dbt_expectations.expect_table_columns_to_match_set, table: returns, arguments: {column_list: [id, amount, day]},
   dbt: [fail, 2]}
lacks:
  {test: dbt_expectations.expect_table_columns_to_not_contain_set, table: returns, arguments: {column_list: [REASON,
   day]}, dbt: [fail, 1]}
in_order:
  {test: dbt_expectations.expect_table_columns_to_match_ordered_list, table: returns, arguments: {column_list: [id,
   reason, amount]}, compiled: true, dbt: [fail, 4]}
