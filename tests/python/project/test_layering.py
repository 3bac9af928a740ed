"""The sources include only what the table of layers in docs/architecture.md allows."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
ROWS = re.findall(r"^\| `((?:src|include)/\w+|apps)` \|.*\|(.*)\|$", (ROOT / "docs/architecture.md").read_text(), re.M)
BELOW = {Path(folder).name: re.findall(r"(\w+)`", names) for folder, names in ROWS}


def allowed(layer):
    return {layer}.union(*map(allowed, BELOW[layer]))


def violations(layer, text):
    return set(re.findall(r'#include "(\w+)/', text)) - allowed(layer) - {"embedded"}


def test_every_folder_is_a_layer():
    assert {path.name for path in (ROOT / "src").iterdir() if path.is_dir()} == set(BELOW) - {"hone", "apps"}


def test_an_upward_include_is_noticed():
    assert violations("ops", '#include "base/check.h"\n#include "runtime/plan.h"') == {"runtime"}


def test_no_include_goes_against_the_layers():
    found = {
        str(path.relative_to(ROOT)): names
        for folder, _ in ROWS
        for path in (ROOT / folder).rglob("*")
        if path.suffix in (".h", ".cc") and (names := violations(Path(folder).name, path.read_text()))
    }
    assert found == {}
