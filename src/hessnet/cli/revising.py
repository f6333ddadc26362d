"""`hessnet refit` and `hessnet prune`. Each writes a new model and leaves the old one."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hessnet.cli.console import check_model_output, show, tell
from hessnet.cli.progress import progress_bar
from hessnet.cli.summary import revision_as_text
from hessnet.estimators.base import Estimator
from hessnet.estimators.effort import Progress
from hessnet.formats.model_file import load
from hessnet.formats.tables import Options, Table, read_table
from hessnet.formats.tables.examples import Examples
from hessnet.formats.tables.matching import Matched, Needs
from hessnet.formats.tables.training import groups_of


@dataclass(frozen=True)
class Revision:
    model: Path
    data: Path
    options: Options
    missing: Sequence[str]
    out: Path | None
    as_json: bool

    def refit(self) -> None:
        def refitted(
            model: Estimator, table: Table, rows: Examples, progress: Progress
        ) -> Estimator:
            group = model.reading_.group
            groups = groups_of(table, table.find(group), rows.X.index) if group else None
            return model.refit(rows.X, rows.y, groups=groups, progress=progress)

        self._run("refit", refitted)

    def prune(self, **options: Any) -> None:
        self._run(
            "pruned",
            lambda model, _, rows, progress: model.prune(
                rows.X, rows.y, progress=progress, **options
            ),
        )

    def _run(
        self, word: str, revise: Callable[[Estimator, Table, Examples, Progress], Estimator]
    ) -> None:
        started, name = time.perf_counter(), self.model.name.removesuffix(".hessnet")
        out = self.out or Path(f"{name}.{word}.hessnet")
        check_model_output(out, self.model, self.data)
        old = load(self.model)
        needs = Needs.of_model(old)
        table = read_table(self.data, self.options, needs.names)
        rows = Matched(needs, table, missing=self.missing).examples()
        with progress_bar() as progress:
            new = revise(old, table, rows, progress)
        new.save(out)
        summary = {
            "how": "pruned"
            if new.is_pruned
            else "new fit"
            if hasattr(new, "held_out_")
            else "moved",
            "targets": new.target_names_,
            "rows": len(rows.y),
            "rows_before": old.n_rows_,
            "rows_without_target": rows.without_target,
            "members": len(new.members_),
            "weights": new.n_weights_,
            "weights_before": old.n_weights_,
            "unused_inputs": [
                name
                for name, share in zip(map(str, rows.X), new.relevance_, strict=True)
                if not share
            ],
            "held_out": new.validation_,
            "model": str(out),
            "seconds": round(time.perf_counter() - started, 2),
        }
        tell(table.notes)
        show(json.dumps(summary, indent=2) if self.as_json else revision_as_text(summary))
