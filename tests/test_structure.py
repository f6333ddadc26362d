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


def test_the_command_predicts_without_scikit_learn_or_matplotlib(tmp_path):
    kept = Path(__file__).parent / "files" / "kept" / "version-1"
    command = ["predict", f"{kept}/regression.hessnet", f"{kept}/rows.csv", "--out", "out.csv"]
    code = f"import sys, hessnet.cli.process as p; p.run({command}); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    assert (tmp_path / "out.csv").exists()
    assert not {"sklearn", "matplotlib"} & set(done.stdout.split())
