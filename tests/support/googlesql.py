"""Analyses and evaluates BigQuery's SQL with ZetaSQL, Google's own analyzer and reference engine for the language."""

import atexit
import re
import threading
from datetime import date, datetime, timedelta, timezone
from decimal import Context, Decimal
from functools import cache
from unittest import mock

import pyarrow as pa

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_EXACT = Context(prec=100)
_SCALES = {"NUMERIC": 9, "BIGNUMERIC": 38}
_KINDS = {"FLOAT64": "DOUBLE"}
_NAMES = {
    "int64": "INT64",
    "double": "FLOAT64",
    "string": "STRING",
    "bool": "BOOL",
    "date32[day]": "DATE",
    "time64[us]": "TIME",
}
_DATETIME_BITS = {"year": 14, "month": 4, "day": 5, "hour": 5, "minute": 6, "second": 6}
_PART = r"(?:`[^`]+`|[\w-]+)"
_PATH = re.compile(rf"{_PART}(?:\.{_PART})*")
_NO_COLLATION = re.compile(r"COLLATE\(((?:`[^`]+`\.)*`[^`]+`|\w+), ''\)")
_OUTLIER_LIMIT = re.compile(r"\(SELECT CASE WHEN COUNT\(.*? LIMIT 1\)")
_ONE_AT_A_TIME = threading.Lock()


class QueryError(Exception):
    pass


def type_name(arrow):
    """BigQuery's name for an Arrow type."""
    if pa.types.is_decimal(arrow):
        fits = arrow.scale <= 9 and arrow.precision - arrow.scale <= 29
        return f"{'NUMERIC' if fits else 'BIGNUMERIC'}({arrow.precision}, {arrow.scale})"
    if pa.types.is_timestamp(arrow):
        return "TIMESTAMP" if arrow.tz else "DATETIME"
    if pa.types.is_list(arrow):
        return f"ARRAY<{type_name(arrow.value_type)}>"
    if pa.types.is_struct(arrow):
        return f"STRUCT<{', '.join(f'{one.name} {type_name(one.type)}' for one in arrow)}>"
    return "JSON" if arrow == pa.json_() else _NAMES[str(arrow)]


def evaluate(sql, tables):
    """Return a query's columns and rows in the form of BigQuery's REST API. ``tables`` are by dotted name.

    This build of ZetaSQL has no collations and holds rows only for tables with a name of one part. So
    ``COLLATE(x, '')`` becomes ``x``, and a table's path becomes its last part.
    """
    from zetasql.core.exceptions import ServerError
    from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as messages

    # ZetaSQL would run such a subquery again for each row, which takes minutes.
    sql = _OUTLIER_LIMIT.sub(lambda found: _value_of(found[0], tables), sql)
    named = {}

    def last_part(path):
        name = path[0].replace("`", "")
        if name not in tables:
            return path[0]
        named[last := name.rpartition(".")[2]] = tables[name]
        return f"`{last}`"

    while _NO_COLLATION.search(sql):
        sql = _NO_COLLATION.sub(r"\1", sql)
    request = messages.EvaluateQueryRequest(sql=_PATH.sub(last_part, sql))
    for name, table in named.items():
        declared, rows = request.simple_catalog.table.add(name=name), request.table_content[name].table_data
        rows.SetInParent()
        for one in table.schema:
            _declare(declared.column.add(name=one.name, is_pseudo_column=is_pseudo(one.name)).type, one.type)
        for values in table.to_pylist():
            row = rows.row.add()
            for one in table.schema:
                _encode(row.cell.add(), values[one.name], one.type)
    with _ONE_AT_A_TIME:
        service, language = start()
        request.options.language_options.CopyFrom(language)
        request.options.error_message_mode = "ERROR_MESSAGE_ONE_LINE"
        request.simple_catalog.builtin_function_options.language_options.CopyFrom(language)
        try:
            answer = service.call_grpc_func(
                "ZetaSqlLocalService_EvaluateQuery", request, messages.EvaluateQueryResponse
            )
        except ServerError as error:
            raise QueryError(re.sub(r"\[at (\d+:\d+)\]$", r"at [\1]", str(error).partition("] ")[2])) from None
    fields = [_field(one.name, one.type) for one in answer.prepared.columns]
    return fields, [{"f": [{"v": _decode(cell)} for cell in row.cell]} for row in answer.content.table_data.row]


def _value_of(subquery, tables):
    """A float that a scalar subquery gives, as a literal."""
    _, rows = evaluate(subquery[1:-1], tables)
    value = rows[0]["f"][0]["v"] if rows else None
    return f"CAST({'NULL' if value is None else repr(value)} AS FLOAT64)"


def is_pseudo(column):
    return column.startswith("_PARTITION")


@cache
def start():
    import wasmtime
    from zetasql.types import LanguageOptions, ProductMode

    # Compiling the WebAssembly takes 45 seconds of processor time, so wasmtime keeps the result in the user's cache.
    config = wasmtime.Config()
    config.cache, config.cranelift_opt_level = True, "none"
    with mock.patch("zetasql.core.wasm_client.Config", return_value=config):
        from zetasql.core.local_service import ZetaSqlLocalService

        language = LanguageOptions.maximum_features()
    language.product_mode = ProductMode.PRODUCT_EXTERNAL
    client = ZetaSqlLocalService.get_instance().wasm_client
    atexit.register(vars(client).clear)  # wasmtime prints errors if its objects outlive its modules.
    return client, language.to_proto()


def _kind(arrow):
    name = re.match(r"\w+", type_name(arrow))[0]
    return _KINDS.get(name, name)


def _declare(type_, arrow):
    type_.type_kind = f"TYPE_{_kind(arrow)}"
    if pa.types.is_list(arrow):
        _declare(type_.array_type.element_type, arrow.value_type)
    for one in arrow if pa.types.is_struct(arrow) else ():
        _declare(type_.struct_type.field.add(field_name=one.name).field_type, one.type)


def _encode(cell, value, arrow):
    if value is None:
        return
    match kind := _kind(arrow):
        case "STRUCT":
            for one in arrow:
                _encode(cell.struct_value.field.add(), value[one.name], one.type)
        case "ARRAY":
            cell.array_value.SetInParent()
            for element in value:
                _encode(cell.array_value.element.add(), element, arrow.value_type)
        case "TIMESTAMP":
            cell.timestamp_value.FromDatetime(value)
        case "DATETIME":
            cell.datetime_value.bit_field_datetime_seconds = _packed(value)
            cell.datetime_value.nanos = value.microsecond * 1000
        case "DATE":
            cell.date_value = (value - _EPOCH.date()).days
        case _:
            setattr(cell, f"{kind.lower()}_value", _scalar(value, kind))


def _scalar(value, kind):
    if kind == "TIME":
        return ((value.hour << 6 | value.minute) << 6 | value.second) << 30 | value.microsecond * 1000
    if kind in _SCALES:
        whole = int(value.scaleb(_SCALES[kind], _EXACT))
        return whole.to_bytes(whole.bit_length() // 8 + 1, "little", signed=True)
    return value


def _packed(time):
    packed = 0
    for part, bits in _DATETIME_BITS.items():
        packed = packed << bits | getattr(time, part)
    return packed


def _field(name, type_):
    kind = type_.DESCRIPTOR.fields_by_name["type_kind"].enum_type.values_by_number[type_.type_kind].name[5:]
    if kind == "ARRAY":
        return _field(name, type_.array_type.element_type) | {"mode": "REPEATED"}
    members = [_field(one.field_name, one.field_type) for one in type_.struct_type.field]
    legacy = {"DOUBLE": "FLOAT", "INT64": "INTEGER", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
    return {"name": name, "type": legacy.get(kind, kind), "mode": "NULLABLE", "fields": members}


def _decode(cell):
    if not (member := cell.WhichOneof("value")):
        return None
    value = getattr(cell, member)
    match kind := member.removesuffix("_value").upper():
        case "STRUCT":
            value = {"f": [{"v": _decode(one)} for one in value.field]}
        case "ARRAY":
            value = [{"v": _decode(one)} for one in value.element]
        case "TIMESTAMP":
            value = value.ToMicroseconds()
        case "DATETIME":
            packed, parts = value.bit_field_datetime_seconds, {"microsecond": value.nanos // 1000}
            for part, bits in reversed(_DATETIME_BITS.items()):
                packed, parts[part] = divmod(packed, 1 << bits)
            value = datetime(**parts).isoformat()  # noqa: DTZ001
        case "DATE":
            value = date(1970, 1, 1) + timedelta(value)
        case "NUMERIC" | "BIGNUMERIC":
            whole = Decimal(int.from_bytes(value, "little", signed=True))
            value = format(whole.scaleb(-_SCALES[kind], _EXACT).normalize(_EXACT), "f")
    return value if isinstance(value, dict | list) else str(value)
