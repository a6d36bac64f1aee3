"""Short entries for tests that care what is measured, whatever the verdict."""

ZERO = {"type": "equal_to", "value": 0}


def rows(**keys):
    return {"type": "volume", "condition": ZERO, **keys}


def metric(name, field, **keys):
    return {"type": "field", "field": field, "metric": name, "condition": ZERO, **keys}


def failing(field, condition, value, **keys):
    return {"type": "field", "field": field, "condition": {"type": condition, "value": value}, **keys}


def named(entries, entity="t"):
    return [{"entity": entity, "name": f"check {position}", **entry} for position, entry in enumerate(entries)]


def values(run):
    """Each result's value, or its message if it is an error."""
    return [one["message"] if one["status"] == "error" else one["value"] for one in run.to_dict()["results"]]
