import numpy as np
import pytest

from hessnet.arrays.parts import Parts, rows_of
from hessnet.data.encoding import WARPED, Encoder
from hessnet.targets.problem import CodedRows


@pytest.mark.parametrize("size", [97, 4000])
def test_blocks_give_the_encoder_of_the_whole_table(size):
    rng, rows = np.random.default_rng(0), 11_000
    late = np.where(np.arange(rows) < 5000, np.nan, 1e9 + rng.normal(size=rows))
    coded = np.c_[
        rng.lognormal(size=rows), late, np.sort(rng.integers(0, 4, rows)), np.full(rows, 0.1)
    ]
    categories, weights = [None, None, list("abcd"), None], rng.uniform(0.5, 2, rows)
    piece = CodedRows(coded, None, weights[:, None], None, np.arange(rows))
    whole = Encoder.fit(Parts.of([piece]), categories)
    blocks = [rows_of(piece, slice(n, n + size)) for n in range(0, rows, size)]
    parts = Encoder.fit(Parts.of(blocks), categories)
    assert WARPED in whole.kind
    assert parts.descriptions() == whole.descriptions()
    np.testing.assert_allclose(parts.features(coded), whole.features(coded), atol=1e-6)
    np.testing.assert_array_equal([parts.lowest, parts.highest], [whole.lowest, whole.highest])
