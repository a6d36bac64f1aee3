"""The reference pages say what the code says."""

import re

import pytest

from scripts import write_reference


@pytest.mark.parametrize("name", write_reference.PAGES)
def test_the_page_is_current(name):
    assert (write_reference.FOLDER / name).read_text(encoding="utf-8") == write_reference.page(name), (
        "Run 'make reference'."
    )


@pytest.mark.parametrize("name", ["assertion-keys.md", "settings.md", "commands.md", "operators.md"])
def test_every_key_flag_and_argument_has_a_description(name):
    assert re.findall(r"^\| (`.*?`) .*\| +(?:Templated\. )?\|$", write_reference.page(name), re.MULTILINE) == []
