project: mart
dmf_schema: sandbox.dq
environments:
  eu:
    rename: {sales: sales_eu}
