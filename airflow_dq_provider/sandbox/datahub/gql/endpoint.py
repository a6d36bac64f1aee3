"""Running a GraphQL request. As in DataHub, whatever is wrong with the query is reported inside an HTTP 200."""

from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from graphql import (
    DocumentNode,
    GraphQLError,
    GraphQLResolveInfo,
    GraphQLScalarType,
    GraphQLSchema,
    GraphQLSyntaxError,
    execute_sync,
    extend_schema,
    get_named_type,
    parse,
    validate,
)

from airflow_dq_provider.sandbox.datahub.aspects import SHAPES
from airflow_dq_provider.sandbox.datahub.gql import mutations, queries
from airflow_dq_provider.sandbox.datahub.messages import Json, RefusalError, Request
from airflow_dq_provider.sandbox.datahub.store import Store

RESOLVERS = queries.RESOLVERS | mutations.RESOLVERS

_ERROR_TYPES = {400: "BAD_REQUEST", 403: "UNAUTHORIZED", 404: "NOT_FOUND", 500: "SERVER_ERROR"}
_MAP_ENTRIES = ("StringMapEntry", "CustomPropertiesEntry")


def handle(store: Store, request: Request, *, cloud: bool) -> Json:
    if request.method != "POST":
        raise RefusalError(405, "GraphQL takes only POST")
    body = request.json()
    if not isinstance(body, dict) or not isinstance(body.get("query"), str):
        raise RefusalError(400, "The body must be an object with a query")
    variables, operation_name = body.get("variables"), body.get("operationName")
    if not isinstance(variables, dict | None) or not isinstance(operation_name, str | None):
        raise RefusalError(400, "variables must be an object, and operationName a string")
    document = _prepare(body["query"], cloud)
    if isinstance(document, list):
        return {"errors": document, "data": None}
    result = execute_sync(
        schema(cloud),
        document,
        context_value=store,
        variable_values=variables,
        operation_name=operation_name,
        field_resolver=_resolve,
    )
    if result.errors:
        return {"errors": [_describe(error) for error in result.errors], "data": result.data}
    return {"data": result.data}


@cache
def schema(cloud: bool) -> GraphQLSchema:
    names = ["core.graphql", "cloud.graphql"] if cloud else ["core.graphql"]
    texts = [files(__package__).joinpath(name).read_text(encoding="utf-8") for name in names]
    texts += [f"enum {enum.name} {{ {' '.join(enum.symbols)} }}" for enum in SHAPES.enums.values()]
    scalars = GraphQLSchema(types=[GraphQLScalarType("Long", parse_value=_parse_long)])
    return extend_schema(scalars, parse("\n".join(texts)))


def _parse_long(value: Any) -> int:
    if type(value) is not int or not -(2**63) <= value < 2**63:
        raise GraphQLError(f"Long cannot represent {value!r}")
    return value


@lru_cache(maxsize=256)
def _prepare(query: str, cloud: bool) -> DocumentNode | list[Json]:
    """Return the parsed document or its errors. The result is cached, as validating is much slower than running."""
    try:
        document = parse(query)
    except GraphQLSyntaxError as error:
        return [_describe(error)]
    return [_describe(error) for error in validate(schema(cloud), document)] or document


def _resolve(parent: Json, info: "GraphQLResolveInfo[Store]", /, **arguments: Any) -> Any:
    if resolver := RESOLVERS.get(f"{info.parent_type.name}.{info.field_name}"):
        return resolver(info.context, parent, _without_nulls(arguments))
    value = parent.get(info.field_name)
    if isinstance(value, dict) and get_named_type(info.return_type).name in _MAP_ENTRIES:
        return [{"key": key, "value": text} for key, text in value.items()]
    return value


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without_nulls(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    return value


def _describe(error: GraphQLError) -> Json:
    """Format an error as graphql-java does, since clients detect a missing feature by how the message starts."""
    described: Json = {"locations": [], **error.formatted}
    if isinstance(error, GraphQLSyntaxError):
        described["message"] = f"Invalid syntax: {error.message.removeprefix('Syntax Error: ')}"
        described["extensions"] = {"classification": "InvalidSyntax"}
    elif error.path is None:
        described["message"] = f"Validation error: {error.message}"
        described["extensions"] = {"classification": "ValidationError"}
    else:
        status = error.original_error.status if isinstance(error.original_error, RefusalError) else 500
        code = status if status in _ERROR_TYPES else status // 100 * 100
        described["extensions"] = {"code": code, "type": _ERROR_TYPES[code], "classification": "DataFetchingException"}
    return described
