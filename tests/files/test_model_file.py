import dataclasses
import io
import json
import pickle
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from fuzzing import FOLDER, entries_of, places_in, zipped
from keep_models import KEPT

import hessnet as hn
from hessnet.cli.process import run
from hessnet.formats import model_file
from hessnet.formats.archive import CHECKSUM, DOCUMENT, ModelFileError

MODELS = sorted(KEPT.glob("*/*.hessnet"))
CURRENT = sorted(FOLDER.glob("*.hessnet"))
SAVED = (FOLDER / "regression.hessnet").read_bytes()


def document_of(path):
    return json.loads(entries_of(path.read_bytes())[DOCUMENT])


def edited(change):
    entries = entries_of(SAVED)
    change(document := json.loads(entries[DOCUMENT]))
    return zipped(entries | {DOCUMENT: json.dumps(document).encode()})


def zipped_again(compression=zipfile.ZIP_STORED, replace=(b"", b"")):
    with zipfile.ZipFile(io.BytesIO(SAVED)) as old:
        with zipfile.ZipFile(file := io.BytesIO(), "w", compression) as new:
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(*replace))
        assert CHECKSUM in old.namelist()
    return file.getvalue()


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_kept_models_predict_as_they_did(path, tmp_path):
    out = tmp_path / "out.csv"
    assert run(["predict", str(path), str(path.with_name("rows.csv")), "--out", str(out)]) == 0
    kept = pd.read_csv(path.with_suffix(".csv"))
    pd.testing.assert_frame_equal(pd.read_csv(out)[kept.columns], kept, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("path", CURRENT, ids=lambda path: path.stem)
def test_saving_a_kept_model_gives_its_bytes_again(path, tmp_path):
    """So any change to what is written needs a new format version."""
    hn.load(path).save(tmp_path / "again.hessnet")
    assert (tmp_path / "again.hessnet").read_bytes() == path.read_bytes()


def test_every_covariance_is_kept_and_every_key_is_documented():
    documents = list(map(document_of, CURRENT))
    forms = {member["covariance"]["form"] for d in documents for member in d["members"]}
    assert forms == {"dense", "low rank", "kronecker"}
    for document in documents:
        document["validation"] = document["settings"]["family"] = {}
    keys = {key for node, key in places_in(documents) if isinstance(node, dict)}
    manual = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text(encoding="utf-8")
    assert keys - set(re.findall(r"`(\w+)`", manual)) == set()


@pytest.mark.parametrize("labels", [[True, False], [3, 10], [0.5, 1.5], ["é", "b"]], ids=str)
def test_labels_keep_their_type(labels, tmp_path):
    X, y = np.arange(20.0)[:, None], np.repeat(labels, 10)
    model = hn.Classifier(hidden=()).fit(X, y)
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(hn.load(tmp_path / "m").predict(X), model.predict(X), strict=True)


def first_member(document):
    return document["members"][0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a hessnet model"),
        (pickle.dumps({"a": 1}), "not a hessnet model"),
        (zipped({"other.txt": b"hello"}), "not a hessnet model"),
        (SAVED[:-30], "cut short or damaged"),
        (SAVED.replace(b"brass", b"brash"), "cut short or damaged"),
        (zipped_again(replace=(b"brass", b"brash")), "altered since it was saved"),
        (zipped_again(zipfile.ZIP_DEFLATED), "compressed"),
        (edited(lambda d: d.update(version=99)), "format version 99.*upgrade"),
        (edited(lambda d: first_member(d)["network"].update(sizes=[9, 10**9, 2])), "may have"),
        (edited(lambda d: first_member(d)["weights"].update(dtype="|O")), "has the type"),
        (edited(lambda d: first_member(d).update(share=float("nan"))), "holds NaN"),
        (edited(lambda d: d.update(members=d["members"] * 2)), "damaged"),
        (edited(lambda d: d["noise"][0].update(degrees=2)), "do not fit together"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(content, message, tmp_path):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(ModelFileError, match=message):
        hn.load(tmp_path / "m")


@pytest.mark.parametrize("place", [-1, 99, 2**62])
def test_a_noise_network_cannot_name_a_feature_that_is_not_there(place, tmp_path):
    model = hn.load(FOLDER / "regression.hessnet").model_
    first, second = model.target.noises
    first = dataclasses.replace(first, features=np.full_like(first.features, place))
    target = dataclasses.replace(model.target, noises=[first, second])
    model_file.save(dataclasses.replace(model, target=target), tmp_path / "m")
    with pytest.raises(ModelFileError, match="a network's features"):
        hn.load(tmp_path / "m")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs limits on a process")
def test_mutated_tables_and_models():
    script = Path(__file__).with_name("fuzzing.py")
    done = subprocess.run([sys.executable, script, "400"], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    outcomes = json.loads(done.stdout)
    assert min(outcomes["read"], outcomes["refused"]) > 20
