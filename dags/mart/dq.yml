project: mart
dmf_schema: sandbox.dq  # On a real account, a schema of your own that readers cannot use.
publish_to: shop.mart
alerts:
  - to: data_alerts  # An Airflow connection. The sandbox has one of this name, and prints what it receives.
