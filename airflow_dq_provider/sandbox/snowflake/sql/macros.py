"""DuckDB macros that compiled SQL calls, for conversions too long to repeat in each statement."""

from airflow_dq_provider.sandbox.snowflake.types import MINUTES_A_DAY, TZ_BIAS, TZ_OFFSET_BITS

_DEFINITIONS = {
    # `errors.as_sql_error` parses this message back into a Snowflake error.
    "sf_fail(errno, state, message)": "error('snowflake|' || errno || '|' || state || '|' || message)",
    # DuckDB would also take 1_000 and 0x10.
    "sf_numeral(t)": r"regexp_full_match(t, ' *[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)? *')",
    "sf_float_text(t)": "sf_numeral(t) OR regexp_full_match(t, '(?i) *[+-]?(nan|inf|infinity) *')",
    "sf_not_numeric(t)": "sf_fail(100038, '22018', 'Numeric value ''' || t || ''' is not recognized')",
    "sf_divisor(x)": "CASE WHEN x = 0 THEN sf_fail(100051, '22012', 'Division by zero') ELSE x END",
    "sf_fit(t, size)": """CASE WHEN length(t) > size
        THEN sf_fail(100078, '22000', 'String ''' || t || ''' is too long and would be truncated') ELSE t END""",
    "sf_try_boolean(t)": """CASE WHEN lower(trim(t)) IN ('true', 't', 'yes', 'y', 'on', '1') THEN true
        WHEN lower(trim(t)) IN ('false', 'f', 'no', 'n', 'off', '0') THEN false END""",
    "sf_boolean(t)": """CASE WHEN t IS NOT NULL AND sf_try_boolean(t) IS NULL
        THEN sf_fail(100037, '22018', 'Boolean value ''' || t || ''' is not recognized') ELSE sf_try_boolean(t) END""",
    "sf_float_boolean(x)": """CASE WHEN NOT isfinite(x)
        THEN sf_fail(100037, '22018', 'Boolean value ''' || x || ''' is not recognized') ELSE x <> 0 END""",
    # DuckDB takes what follows a space for the name of a zone.
    "sf_time_text(t)": r"regexp_replace(trim(t), ' +([+-]\d\d(:?\d\d)?|Z)$', '\1')",
    "sf_tz(instant, wall)": f"""(epoch_us(instant)::HUGEINT + {TZ_BIAS}) * {1 << TZ_OFFSET_BITS}
        + ((epoch_us(wall) - epoch_us(instant)) // 60000000 + {MINUTES_A_DAY})""",
    "sf_tz_micros(x)": f"(x >> {TZ_OFFSET_BITS})::BIGINT - {TZ_BIAS}",
    "sf_tz_minutes(x)": f"(x & {(1 << TZ_OFFSET_BITS) - 1})::BIGINT - {MINUTES_A_DAY}",
    "sf_tz_wall(x)": "make_timestamp(sf_tz_micros(x) + sf_tz_minutes(x) * 60000000)",
    "sf_tz_with_wall(x, wall)": f"x + (epoch_us(wall) - epoch_us(sf_tz_wall(x)))::HUGEINT * {1 << TZ_OFFSET_BITS}",
    "sf_offset_text(minutes)": """CASE WHEN minutes = 0 THEN 'Z'
        ELSE printf('%s%02d%02d', if(minutes < 0, '-', '+'), abs(minutes) // 60, abs(minutes) % 60) END""",
}

MACROS = "".join(f"CREATE MACRO {signature} AS ({body});" for signature, body in _DEFINITIONS.items())
