project: pipeline
dmf_schema: sandbox.dq
