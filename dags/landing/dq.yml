project: landing
platform: duckdb
files:
  orders_file: orders.csv
