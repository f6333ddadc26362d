"""A pasted table as data to train on, or what its reader can do about it on the page."""

import re
from functools import lru_cache

import pandas as pd

from hessnet.data.dates import ORDER_WORDS
from hessnet.data.text import as_text
from hessnet.explorer.datasets import LEAST_ROWS, MOST_CLASSES, MOST_INPUTS, MOST_ROWS, Dataset
from hessnet.formats.tables import Options, Table, read_table

_FOUND = {"": "As the text shows"}
SEPARATORS = _FOUND | {"\t": "tab", ",": "comma", ";": "semicolon", "|": "bar", " ": "space"}
DECIMALS = _FOUND | {".": "point: 1,234.5", ",": "comma: 1.234,5"}
DATE_ORDERS = _FOUND | ORDER_WORDS

# The reader ends a message with the command's options. The page has menus for some of them.
_ADVICE = re.compile(r"(?:\. Correct (?:it,|the file) or give|; give|;) (--[a-z-]+ .*)$", re.DOTALL)
_MENUS = {"--delimiter": "Separator", "--decimal": "Decimal mark", "--date-order": "Order of dates"}


class PasteError(ValueError):
    """Why a table cannot be used, with no advice that the page cannot follow."""


@lru_cache(maxsize=8)
def pasted(text: str, separator: str = "", decimal: str = "", date_order: str = "") -> Dataset:
    """The last column is the target. Text, or two values, means classes."""
    habits = {"delimiter": separator, "decimal": decimal, "date_order": date_order}
    options = Options(encoding="utf-8", **{k: v for k, v in habits.items() if v})  # type: ignore[arg-type]
    try:
        return _dataset(read_table(text.encode(errors="replace"), options))
    except ValueError as error:
        raise PasteError(_for_the_page(str(error))) from None


def _for_the_page(message: str) -> str:
    if not (advice := _ADVICE.search(message)):
        return f"{message}."
    menus = [f", or choose the {menu}" for option, menu in _MENUS.items() if option in advice[1]]
    return f"{message[: advice.start()]}. Correct the text{''.join(menus)}."


def _dataset(table: Table) -> Dataset:
    *inputs, target = names = tuple(table.columns)
    if not 1 <= len(inputs) <= MOST_INPUTS:
        raise ValueError(f"paste 1 to {MOST_INPUTS} input columns, then the target's")
    kinds = tuple(column.kind if (column := table.column(name)) else "number" for name in names)
    if "category" in kinds[:-1]:
        name = names[kinds.index("category")]
        raise ValueError(f"the column {name!r} holds text; only the last one, the target, may")
    labelled = kinds[-1] in ("category", "boolean")
    y = table.labels(target) if labelled else table.numbers(target)
    if not LEAST_ROWS <= len(y) <= MOST_ROWS:
        raise ValueError(f"this table has {len(y):,} rows; paste {LEAST_ROWS} to {MOST_ROWS}")
    frame = pd.concat([*map(table.numbers, inputs), y], axis=1)
    if (missing := frame.isna()).any(axis=None):
        line = missing.any(axis=1).idxmax()
        raise ValueError(f"line {line} has no value for {missing.loc[line].idxmax()!r}")
    X, (codes, classes) = frame.iloc[:, :-1].to_numpy(float), pd.factorize(y, sort=True)
    if len(classes) == 1:
        raise ValueError(f"the target {target!r} has only one value")
    notes = tuple(_ADVICE.sub("", note) for note in table.notes)
    if not labelled and (len(classes) > 2 or len(inputs) != 2):
        return Dataset(X, y.to_numpy(float), names, notes=notes, kinds=kinds)
    if len(inputs) != 2 or len(classes) > MOST_CLASSES:
        raise ValueError(
            f"a map of classes needs 2 input columns and at most {MOST_CLASSES} classes; "
            f"this table has {len(inputs)} and {len(classes)}"
        )
    return Dataset(X, codes, names, tuple(as_text(classes)), notes=notes, kinds=kinds)
