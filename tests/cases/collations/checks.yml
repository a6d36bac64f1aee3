version: 1
assertions:
  # Comparing and grouping follow the column's collation.
  - {name: a list ignores case, entity: post.raw.towns, type: field, field: name, condition: {type: in, value: [oslo, bergen]}, meta: {expect: {status: pass, value: 0}}}
  - {name: so does a forbidden value, entity: post.raw.towns, type: field, field: name, condition: {type: not_equal_to, value: oslo}, meta: {expect: {status: fail, value: 2}}}
  - {name: so does a beginning, entity: post.raw.towns, type: field, field: name, condition: {type: starts_with, value: os}, meta: {expect: {status: fail, value: 1}}}
  - {name: two spellings are duplicates, entity: post.raw.towns, type: field, field: name, metric: duplicate_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 1}}}
  - {name: two spellings are one value, entity: post.raw.towns, type: field, field: name, metric: unique_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 2}}}
  - {name: two spellings are one share, entity: post.raw.towns, type: field, field: name, metric: unique_percentage, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 50}}}
  - {name: a key of two collations, entity: post.raw.towns, type: field, field: [name, code], metric: duplicate_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: pass, value: 0}}}
  - {name: a filter ignores case, entity: post.raw.towns, type: field, field: name, metric: max_length, condition: {type: equal_to, value: 0}, filters: name = 'oslo', meta: {expect: {status: fail, value: 4}}}
  - {name: a reference from a collated column, entity: post.raw.towns, type: field, field: name, condition: {type: references, entity: post.raw.known, field: plain}, meta: {expect: {status: fail, value: 1}}}
  - {name: a reference to a collated column, entity: post.raw.towns, type: field, field: plain, condition: {type: references, entity: post.raw.towns, field: name}, meta: {expect: {status: fail, value: 1}}}
  - {name: two collations do not compare, entity: post.raw.towns, type: field, field: name, condition: {type: references, entity: post.raw.known, field: german}, meta: {expect: {status: error, value: null}}}
  # Tests of the spelling do not.
  - {name: a regex minds case, entity: post.raw.towns, type: field, field: name, condition: {type: matches_regex, value: '[A-Z][a-z]+'}, meta: {expect: {status: fail, value: 2}}}
  - {name: mixed case is seen, entity: post.raw.towns, type: field, field: name, metric: case_format_violation_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 1}}}
  - {name: punctuation is not blank, entity: post.raw.towns, type: field, field: code, metric: blank_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 1}}}
  - {name: punctuation is not empty, entity: post.raw.towns, type: field, field: code, metric: empty_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 1}}}
  - {name: punctuation passes not_empty, entity: post.raw.towns, type: field, field: code, condition: {type: not_empty}, meta: {expect: {status: fail, value: 1}}}
  - {name: a trailing space is seen, entity: post.raw.towns, type: field, field: code, metric: untrimmed_string_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 2}}}
  - {name: NULLs are counted, entity: post.raw.towns, type: field, field: name, metric: null_count, condition: {type: equal_to, value: 0}, meta: {expect: {status: fail, value: 1}}}
