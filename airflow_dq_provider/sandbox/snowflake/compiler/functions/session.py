"""Functions whose answer depends on the clock, the session or chance, and the SYSTEM$ functions."""

from __future__ import annotations

import json
from datetime import datetime

from airflow_dq_provider.sandbox.snowflake import errors, types
from airflow_dq_provider.sandbox.snowflake.catalog.directory import ACCOUNT, USER
from airflow_dq_provider.sandbox.snowflake.compiler.arithmetic import calculate
from airflow_dq_provider.sandbox.snowflake.compiler.casts import cast, unify
from airflow_dq_provider.sandbox.snowflake.compiler.functions.calls import Call, function
from airflow_dq_provider.sandbox.snowflake.runtime.sessions import VERSION
from airflow_dq_provider.sandbox.snowflake.sql.compiled import Value, text
from airflow_dq_provider.sandbox.snowflake.tokens import parse_name
from airflow_dq_provider.sandbox.snowflake.types import Family

_CLOCKS = {"CURRENT_DATE": types.DATE, "CURRENT_TIME": types.TIME, "LOCALTIME": types.TIME}
_SECONDS_IN = {"DAYS": 86400, "HOURS": 3600, "MINUTES": 60, "SECONDS": 1, "MILLISECONDS": 1e-3, "MICROSECONDS": 1e-6}


def instant(moment: datetime) -> Value:
    return Value(f"TIMESTAMPTZ '{moment.isoformat()}'", types.LTZ)


@function("CURRENT_TIMESTAMP LOCALTIMESTAMP GETDATE SYSTIMESTAMP SYSDATE CURRENT_DATE CURRENT_TIME LOCALTIME", 0, 1)
def _clock(call: Call) -> Value:
    call.scope.compilation.mark_nondeterministic(call.name)
    now = instant(call.scope.compilation.execution.started)
    if call.name == "SYSDATE":
        return Value(f"make_timestamp(epoch_us({now.sql}))", types.NTZ)
    return cast(now, _CLOCKS.get(call.name, types.LTZ))


@function("CURRENT_ACCOUNT CURRENT_ACCOUNT_NAME CURRENT_ORGANIZATION_NAME CURRENT_REGION CURRENT_VERSION", 0)
@function("CURRENT_USER CURRENT_ROLE CURRENT_WAREHOUSE CURRENT_DATABASE CURRENT_SCHEMA CURRENT_SESSION", 0)
@function("LAST_QUERY_ID CURRENT_SECONDARY_ROLES", 0)
def _about_session(call: Call) -> Value:
    call.scope.compilation.mark_nondeterministic(call.name)
    session = call.scope.compilation.session
    facts = {
        "CURRENT_REGION": "LOCAL",
        "CURRENT_VERSION": VERSION,
        "CURRENT_USER": USER,
        "CURRENT_ROLE": session.role,
        "CURRENT_SECONDARY_ROLES": '{"roles":"","value":""}',
        "CURRENT_WAREHOUSE": session.active_warehouse,
        "CURRENT_DATABASE": session.namespace.database,
        "CURRENT_SCHEMA": session.namespace.schema,
        "CURRENT_SESSION": str(session.id),
        "LAST_QUERY_ID": session.last_query_id,
    }
    return text(facts.get(call.name, ACCOUNT))


@function("IS_ROLE_IN_SESSION", 1)
def _is_role_in_session(call: Call) -> Value:
    call.scope.compilation.mark_nondeterministic(call.name)
    rights = call.scope.compilation.session.rights
    held = [role for role in sorted(rights.roles) if rights.catalog.directory.roles[role].kind == "ROLE"]
    return Value(f"({call.text(0)} IN ({', '.join(text(role).sql for role in held or [''])}))", types.BOOLEAN)


@function("CURRENT_AVAILABLE_ROLES", 0)
def _available_roles(call: Call) -> Value:
    call.scope.compilation.mark_nondeterministic(call.name)
    roles = call.scope.compilation.account.catalog.directory.roles
    return text(json.dumps(sorted(key for key, role in roles.items() if role.kind == "ROLE"), separators=(",", ":")))


@function("RANDOM", 0, 1)
def _random(call: Call) -> Value:
    call.scope.compilation.mark_nondeterministic(call.name)
    # A seed must repeat its sequence, which DuckDB's generator does not do across threads.
    bits = f"hash(row_number() OVER (), {call.arguments[0].sql})" if call.nodes else "hash(random())"
    return Value(f"CAST(CAST({bits} AS HUGEINT) - {2**63} AS BIGINT)", types.number(19))


@function("UNIFORM", 3)
def _uniform(call: Call) -> Value:
    low, high = unify(call.arguments[:2], call.name)
    share = Value(f"(hash({call.arguments[2].sql}) >> 11) / {2**53}", types.FLOAT)
    span = calculate("-", high, low)
    if low.family is Family.FLOAT:
        return Value(f"({low.sql} + {span.sql} * ({share.sql}))", types.FLOAT)
    steps = 10**low.type.scale
    offset = f"floor((CAST({span.sql} AS DOUBLE) * {steps} + 1) * ({share.sql})) / {steps}"
    return cast(calculate("+", low, cast(Value(offset, types.FLOAT), span.type)), low.type)


@function("UUID_STRING", 0)
def _uuid(call: Call) -> Value:
    call.scope.compilation.mark_nondeterministic(call.name)
    return Value("CAST(uuid() AS VARCHAR)", types.TEXT)


@function("SEQ1 SEQ2 SEQ4 SEQ8", 0, 1)
def _sequence(call: Call) -> Value:
    call.scope.compilation.mark_nondeterministic(call.name)
    position = call.scope.row_position or "(row_number() OVER () - 1)"
    wraps_at = {"SEQ1": 2**7, "SEQ2": 2**15}.get(call.name)
    return Value(f"({position} % {wraps_at})" if wraps_at else position, types.number(10))


@function("SYSTEM$WAIT", 1, 2)
def _wait(call: Call) -> Value:
    compilation = call.scope.compilation
    compilation.mark_nondeterministic(call.name)
    amount, unit = call.constant_number(0), call.constant_text(1, "SECONDS").upper()
    if unit not in _SECONDS_IN or amount < 0:
        raise errors.compilation(f"Invalid time to wait: {amount} {unit}")
    compilation.effects.append(lambda: compilation.execution.sleep(float(amount) * _SECONDS_IN[unit]))
    return text(f"waited {amount} {unit.lower()}")


@function("SYSTEM$CANCEL_QUERY", 1)
def _cancel_query(call: Call) -> Value:
    compilation = call.scope.compilation
    compilation.mark_nondeterministic(call.name)
    query = compilation.account.queries.get(call.constant_text(0))
    if query is None or query.done.is_set():
        return text("Identified SQL statement is not currently executing.")
    compilation.effects.append(query.execution.cancel)
    return text(f"query [{query.execution.id}] terminated.")


@function("SYSTEM$CANCEL_ALL_QUERIES", 1)
def _cancel_all_queries(call: Call) -> Value:
    compilation = call.scope.compilation
    compilation.mark_nondeterministic(call.name)
    session_id = str(call.arguments[0].constant)
    if not session_id.isdecimal():
        raise errors.compilation(f"Invalid session id for {call.name}.")
    running = [query.execution for query in compilation.account.queries.running(int(session_id))]
    others = [execution for execution in running if execution is not compilation.execution]
    compilation.effects += [execution.cancel for execution in others]
    return text(f"{len(others)} cancelled.")


@function("SYSTEM$LAST_CHANGE_COMMIT_TIME", 1)
def _last_change(call: Call) -> Value:
    compilation = call.scope.compilation
    compilation.mark_nondeterministic(call.name)
    table = compilation.readable(parse_name(call.constant_text(0)), call.scope.namespace)
    token = max(source.change_token for source in compilation.tables_read_by(table))
    return Value(str(token), types.NUMBER)
