"""Every place where Snowflake's behaviour is undocumented or reported both ways, and what the sandbox does there.

Each answer is the one that is harder on a client, so that code which works here does not depend on a guess. The code
that acts on an assumption names it. A test against a real account can settle them one by one.
"""

from enum import Enum


class Assumption(Enum):
    # Defining a DMF
    REPLACE_ATTACHED = "A DMF cannot be replaced while it is attached."
    ALTER_BODY = "CREATE OR ALTER changes a DMF's comment and SECURE, never its body."
    WHOLE_RESULTS = "A custom DMF cannot declare a scale, and its result is rounded to a whole number."
    ARGUMENT_TYPES = "A custom DMF takes no VARIANT, OBJECT, BINARY or TIME column."
    ARGUMENT_CAST = "Columns are cast to the declared type, so a bare NUMBER rounds; a NUMBER does not fit FLOAT."
    ARGUMENT_COLLATION = "A DMF, system or custom, sees a column without its collation, as a UDF does."
    DETERMINISTIC_BODY = "A body cannot use any clock, random or session function, even through a view, nor a DMF."
    # Attaching
    CUSTOM_NEEDS_COLUMN = "A custom DMF cannot be attached with ON ()."
    ADD_TWICE = "Adding an association twice is an error, with or without an expectation."
    ALL_OR_NOTHING = "A statement that names several DMFs changes nothing if one of them fails."
    ALTER_KEYWORDS = "Iceberg tables need ALTER ICEBERG TABLE, and ALTER DYNAMIC TABLE has no DMF clauses."
    VALUE_ON_THE_LEFT = "Each comparison in an expectation has VALUE on its left; BETWEEN is refused."
    EXPECTATION_RESPELT = "An expectation with AND, OR or NOT reads back with other parentheses than it was given."
    FILTER_ON_ARGUMENT = "FILTER narrows only the DMF's argument, not a table that the body names."
    REPLACE_DROPS_SCHEDULE = "CREATE OR REPLACE discards the table's schedule along with its associations."
    DROPPED_TABLE_HOLDS_DMF = "For a day, the associations of a dropped table still prevent dropping their DMFs."
    DROPPED_COLUMN_HOLDS_PLACE = "An association on a dropped column must be dropped before it can be added again."
    CLONES_RUN = "The associations of a clone run, under new ids."
    QUOTED_REFERENCES = "The reference functions wrap a name in double quotes if it needs them."
    # Running
    EMPTY_SCHEDULE = "The schedule '' reads back as NULL."
    MINUTES_RESPELT = "SHOW PARAMETERS spells every minute schedule as '<n> MINUTES'."
    RUN_TIME_ZONE = "Scheduled runs use the zone America/Los_Angeles."
    EMPTY_INPUT = "Called directly on no rows, a system DMF that counts matching rows gives NULL."
    SYSTEM_DETAILS = "Percentages are of all rows, STDDEV is the sample form, and only A-Z, a-z, 0-9 are alphanumeric."
    TRIGGERED_TIME = "A run after a change is scheduled for when it starts, and may stand for several changes."
    IDLE_WRITES_FIRE_NOTHING = "DML that affects no row moves the change token, and starts no on-change run."
    FAILED_RUN = "A failed run leaves no result."
    REMOVED_RESULTS = "The result functions hide rows of removed associations; the views keep them."
    RESULTS_REFUSED = "The result functions refuse a table if the role may see the results of none of its DMFs."
    TRAINING_IS_SILENT = "Anomaly detection records nothing while it trains."
    ANOMALY_TIME = "An anomaly verdict's MEASUREMENT_TIME is a little later than that of the result that it judges."
    FLOAT_TEXT = "A FLOAT result reaches clients in exponent notation."
    # Privileges
    HIDDEN_STATUS = "To a role that does not own the table, every association reads SUSPENDED, even one that runs."
    RUN_AS_HELD = "EXECUTE AS ROLE needs a role that the session holds. Only it or the owner can undo that."
    FUNCTIONS_ARE_NOT_DMFS = "Grants on ALL or FUTURE FUNCTIONS leave out DMFs, and those on TABLES special tables."
    OTHERS_GRANTS = "SHOW GRANTS TO a role needs MANAGE GRANTS, unless the session holds or owns that role."
    HIDDEN_DEFINITION = "INFORMATION_SCHEMA.VIEWS shows a definition only to the view's owner."
    STANDARD_EDITION = "Standard Edition refuses every statement and function that is about DMFs, SHOW included."
    # Policies
    LIKE_POLICIES = "CREATE TABLE LIKE copies masking policies and tags, but not the row access policy."
    HIDDEN_POLICIES = "POLICY_REFERENCES needs the account's APPLY, or else the policy's and ownership of the table."
    # Elsewhere
    DDL_MOVES_LAST_ALTERED = "Attaching a DMF or setting a schedule moves LAST_ALTERED and LAST_DDL."
    DDL_KEEPS_CHANGE_TOKEN = "Like COMMENT and ADD COLUMN, no ALTER but a swap moves SYSTEM$LAST_CHANGE_COMMIT_TIME."
    SWAP_KEEPS_CREATED = "After a swap or a rename, CREATED is still when the object itself was made."
    VIEW_ROW_COUNT = "ROW_COUNT in INFORMATION_SCHEMA.TABLES is NULL for views and external tables."
    IDLE_WRITES_LISTED = "ACCESS_HISTORY lists a write that changed no row, or was rolled back, like any other."
    TRANSACTION_IDS = "In QUERY_HISTORY, BEGIN, COMMIT and ROLLBACK have their transaction's id, as a lone write does."
    QUOTED_ACCESS = "ACCESS_HISTORY wraps each part of an object's name in double quotes if it needs them."
    REFRESH_UNLISTED = "The refresh of a dynamic table is in neither ACCESS_HISTORY nor QUERY_HISTORY."
    STATUS_LACKS_SQLSTATE = "The status of a submitted query that failed has an error's number, and no SQLSTATE."
    ESTIMATES_ERR = "APPROX_COUNT_DISTINCT is 1.5% too high beyond 1,000 values."
    COMPARISON_OVERFLOWS = "Exact numbers are compared at the larger scale, and overflow if that takes 39 digits."
    SQUARES_OVERFLOW = "STDDEV and VARIANCE of exact numbers overflow if the sum of their squares takes 39 digits."
    COLLATED_REGEX = "Regular expression functions and INITCAP refuse text that has a collation."
    POSIX_REGEX = "Patterns cannot use lookaround, (?:...), inline flags or escapes such as \\A and \\p."
