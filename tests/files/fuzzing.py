"""Feeds mutated tables and model files to `fit` and `predict`, under caps on memory and time.

    python tests/files/fuzzing.py 10000       # that many cases
    python tests/files/fuzzing.py 1 4321      # case 4321 alone

A case must give finite results, or be refused with one of hessnet's own messages.
"""

import contextlib
import csv
import gzip
import io
import json
import math
import random
import signal
import sys
import tempfile
import traceback
import warnings
import zipfile
from collections import Counter
from pathlib import Path

import numpy as np
import psutil
from keep_models import KEPT, made_up

from hessnet.cli import fitting, predicting
from hessnet.formats.archive import CHECKSUM, DOCUMENT, VERSION, write_entries
from hessnet.formats.tables import Options, read_table
from hessnet.formats.tables.training import Choices, training_rows

SECONDS, MORE_MEMORY = 20, 2 << 30
FOLDER = KEPT / f"version-{VERSION}"
PIECES = [
    *(c.encode() for c in "\"',;\t| \r\n\0-.#=%(é\ufeff−"),
    *b'1e999 -1e308 1e-320 nan inf NA 1,234 1.234,5 31/02/2024 01/02/03 25:61 Total ""'.split(),
    *(b"\xff\xfe", b"\x1f\x8b", b"PK\x03\x04", b"\x81", b"9" * 400, b"," * 300, b"load", b"12 kg"),
]
VALUES = [None, True, -1, 0, 1, 2, 10**6, 10**30, -1e308, 1e308, 1e-320, 0.5, "", "x", [], {}, [[]]]


def mutated_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        at, other = (rng.randint(0, len(content)) for _ in range(2))
        if rng.random() < 0.25:
            at = min(at, rng.randrange(60))
        changes = [
            (1, rng.randbytes(1)),
            (0, rng.choice(PIECES)),
            (rng.randrange(6), rng.choice(PIECES)),
            (rng.randrange(40), b""),
            (0, content[other : other + 80]),
        ]
        length, new = (len(content), b"") if rng.random() < 0.05 else rng.choice(changes)
        content[at : at + length] = new
    return bytes(content)


def mutated_cells(table, rng):
    rows = [line.split(b",") for line in table.splitlines()]
    for _ in range(rng.randint(1, 3)):
        place, piece = rng.randrange(len(rows[0])), rng.choice([b"", *PIECES])
        for row in rng.choice([rows[1:], rows[1::2], [rng.choice(rows)], [rng.choice(rows)]]):
            row[place] = piece
    return b"\n".join(map(rng.choice([b",", b";", b"\t", b" "]).join, rows))


def entries_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist() if name != CHECKSUM}


def zipped(entries):
    write_entries(entries, file := io.BytesIO())
    return file.getvalue()


def mutated_model(content, rng):
    """Mostly with a right checksum, so that the change reaches the checks behind it."""
    entries, way = entries_of(content), rng.random()
    if way < 0.2:
        return mutated_bytes(content, rng)
    if way < 0.45:
        name = rng.choice([n for n, entry in entries.items() if n != DOCUMENT and len(entry) >= 8])
        at, kind = 8 * rng.randrange(len(entries[name]) // 8), rng.choice(["<f8", "<i8"])
        choices = [0, -1, 7, 2**62] + [1e308, -1e200, 1e-310, np.nan] * (kind == "<f8")
        new = np.array(rng.choice(choices), kind).tobytes()
        entries[name] = entries[name][:at] + new + entries[name][at + 8 :]
    else:
        document = json.loads(entries[DOCUMENT])
        places = list(places_in(document))
        (node, key), (other, its_key) = rng.choice(places), rng.choice(places)
        if way < 0.55:
            del node[key]
        else:
            node[key] = json.loads(json.dumps(rng.choice([*VALUES, *[other[its_key]] * 5])))
        entries[DOCUMENT] = json.dumps(document).encode()
    return zipped(entries)


def places_in(node):
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places_in(node[key])


class Cases:
    def __init__(self, folder):
        self.data, self.model, self.out = (folder / n for n in ("data", "m.hessnet", "out.csv"))
        table = made_up(24, 2)
        self.plain = table.to_csv(index=False).encode()
        german = table.to_csv(index=False, sep=";", decimal=",", date_format="%d.%m.%Y")
        self.texts = [
            self.plain,
            f"Größe\r\n\r\n{german}".encode("cp1252"),
            table.to_csv(index=False, sep="\t").encode("utf-16"),
            table.to_string(index=False).encode(),
        ]
        table.to_excel(book := io.BytesIO(), index=False)
        self.book, self.parquet = book.getvalue(), table.to_parquet()
        self.models = [path.read_bytes() for path in sorted(FOLDER.glob("*.hessnet"))]

    def table(self, rng):
        way = rng.random()
        if way < 0.02:
            entries, name = entries_of(self.book), "xl/worksheets/sheet1.xml"
            return zipped(entries | {name: mutated_bytes(entries[name], rng)})
        if way < 0.1:
            packed = gzip.compress(self.plain, mtime=0)
            return mutated_bytes(rng.choice([self.book, *[self.parquet, packed] * 3]), rng)
        if way < 0.4:
            return mutated_cells(self.plain, rng)
        return mutated_bytes(rng.choice(self.texts), rng)

    def run(self, rng):
        way = rng.random()
        if way < 0.4:
            self.model.write_bytes(mutated_model(rng.choice(self.models), rng))
            return self.predict(self.model, FOLDER / "rows.csv")
        self.data.write_bytes(self.table(rng))
        choices = Choices([rng.choice(["wear", "wear", "alloy"])])
        if way < 0.65:
            return self.predict(FOLDER / "regression.hessnet", self.data)
        if way < 0.94:
            rows = training_rows(read_table(self.data, None, choices.targets), choices)
            for part in map(rows.code, rows.stream.parts.each(lambda part: part)):
                assert np.isfinite(part.values).all() and not np.isinf(part.coded).any()
            return None
        settings = fitting.settings("0", "1", 0)
        fitting.run(
            self.data,
            Options(),
            choices,
            settings,
            out=self.model,
            test=None,
            report=False,
            as_json=True,
        )
        return self.predict(self.model, self.data)

    def predict(self, model, data):
        extras = predicting.Extras(level=0.95, input_std=(), slopes=False, influence=None)
        predicting.run(model, data, Options(), extras, out=self.out)
        with self.out.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                results = (v for k, v in row.items() if k.endswith(("_std", "_low", "_high")))
                assert all(math.isfinite(float(value)) for value in results)


def outcome(cases, seed):
    signal.alarm(SECONDS)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            cases.run(random.Random(seed))
    except BaseException as error:
        where = traceback.extract_tb(error.__traceback__)[-1]
        ours = "hessnet" in Path(where.filename).parts and where.line.startswith("raise")
        if isinstance(error, ValueError) and ours:
            return "refused"
        if isinstance(error, KeyboardInterrupt):
            raise
        print(f"case {seed}: {error!r:.200} at {where.filename}:{where.lineno}")
        return "faults"
    finally:
        signal.alarm(0)
    return "read"


def main(count=10_000, first=0):
    import resource  # not on every system, and the tests import this file

    with tempfile.TemporaryDirectory() as folder:
        cases = Cases(Path(folder))
        warnings.simplefilter("error")
        signal.signal(signal.SIGALRM, lambda *_: sys.exit("it hangs"))
        most = psutil.Process().memory_info().vms + MORE_MEMORY
        resource.setrlimit(resource.RLIMIT_AS, (most, resource.getrlimit(resource.RLIMIT_AS)[1]))
        outcomes = Counter(outcome(cases, seed) for seed in range(first, first + count))
    print(json.dumps({name: outcomes[name] for name in ("read", "refused", "faults")}))
    return bool(outcomes["faults"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
