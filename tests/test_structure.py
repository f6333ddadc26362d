"""Rules of the source that import-linter and ruff do not check."""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import hessnet as hn
from hessnet import tuning

SOURCES = {path: path.read_text("utf-8") for path in Path(hn.__file__).parent.rglob("*.py")}


def test_one_name_means_one_class():
    names = Counter(n for text in SOURCES.values() for n in re.findall(r"(?m)^class (\w+)", text))
    assert "Model" in names
    assert [name for name, count in names.items() if count > 1] == []


def test_every_tuned_constant_is_used():
    used = {name for text in SOURCES.values() for name in re.findall(r"tuning\.([A-Z0-9_]+)", text)}
    assert used == {name for name in vars(tuning) if name.isupper()}


def test_the_command_uses_a_saved_model_without_the_slow_libraries(tmp_path):
    kept = Path(__file__).parent / "files" / "kept" / "version-2"
    rows = str(kept / "rows.csv")
    targets = {f"{kept}/regression.hessnet": "1,1", f"{kept}/two-classes.hessnet": "True"}
    commands = [
        command
        for model, target in targets.items()
        for command in (
            ["predict", model, rows],
            ["export", model, "--out", "model.c"],
            ["explain", model, "--data", rows, "--target", target],
        )
    ]
    code = f"""
import sys
from hessnet.cli.process import run
assert not any(map(run, {commands}))
print(*sys.modules)"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, encoding="utf-8")
    loaded = set(printed.splitlines()[-1].split())
    slow = {"sklearn", "matplotlib", "joblib", "rich", "llvmlite", "jinja2"}
    slow |= {f"scipy.{part}" for part in ("optimize", "spatial", "cluster", "stats")}
    assert "hessnet.formats.model_file" in loaded
    assert not slow & loaded
