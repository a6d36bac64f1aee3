"""Reading tables whose text columns have collations."""

import yaml

from tests.support.command import invoke

PARCELS = """
CREATE TABLE shop.core.parcels AS SELECT
  ('PK-' || (1000 + SEQ4())) COLLATE 'en-ci' AS code,
  IFF(SEQ4() % 2 = 0, 'sent', 'lost') COLLATE 'en-ci' AS state,
  IFF(SEQ4() % 3 = 0, 'Bonn', 'Kiel') COLLATE 'de' AS town
FROM TABLE(GENERATOR(ROWCOUNT => 300))
"""


def test_suggest_finds_formats_and_categories(shop, tmp_path):
    shop.execute(PARCELS)
    path = tmp_path / "parcels.yml"
    path.write_text(invoke("suggest", "shop.core.parcels").out)
    rules = yaml.safe_load(path.read_text())["assertions"]
    found = {(rule.get("field"), rule.get("condition", {}).get("type")) for rule in rules}
    assert {("code", "matches_regex"), ("state", "in"), ("town", "in")} <= found
    assert invoke("check", path).status == 0


def test_collect_gives_examples(shop, collect):
    shop.execute(PARCELS)
    found = collect("shop", "--with", "profile", "--examples", "1")
    assert found.columns("PARCELS", "profile")["TOWN"]["examples"] == [{"value": "Kiel", "count": 200}]
    assert found.json["gaps"] == []
