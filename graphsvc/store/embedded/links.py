"""Which relationships are copied into the engine, and which wait to be created by key.

A COPY of relationships, however few, indexes every node at their ends: 64 bytes each until the next checkpoint.
Creating them by key takes five times as long for each, but no more in a large store than in a small one.
"""

import re
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from graphsvc.store.change import Action, Change, Step
from graphsvc.store.embedded import statements
from graphsvc.store.embedded.budget import Budget
from graphsvc.store.embedded.database import Database
from graphsvc.store.embedded.fold import without_removed

NODES_PER_COPIED_ROW = 32  # at which the two ways take about as long
LONG_LIST = 2048
_ANY_TYPE = re.compile(r"--|-\s*\[(?!\w*:)")


class Links:
    """The relationships since the last checkpoint.

    The engine sorts a node's unsaved relationships again for each one that a later statement creates. So they wait, and
    the many of one service go in with one statement.
    """

    def __init__(self, database: Database, budget: Budget) -> None:
        self._database, self._budget = database, budget
        self._waiting, self._is_cut_short = Change(), False
        self._longest_list: Counter[Step] = Counter()  # an upper bound

    def add(self, step: Step, rows: pa.Table, change: Change) -> None:
        """One step of the `change`, whose nodes are already in."""
        if self._is_worth_copying(step, rows):
            self._longest_list[step] += len(rows)
            self._database.store(step, rows)
            return
        # What waits must not fail later, when the journal already has it.
        for label, ids in ((step.source, rows["source"]), (step.target, rows["target"])):
            if (created := change.rows(Step(Action.CREATE, label))) is not None:
                ids = ids.filter(pc.invert(pc.is_in(ids, created["id"])))
            if len(ids := ids.unique()):
                self._expect(f"{statements.find(label)} RETURN count(*)", pa.table([ids], ["id"]), step)
        self._waiting.add(step, rows)

    def forget_removed(self, change: Change) -> None:
        self._waiting = without_removed(self._waiting, change)

    def waiting_counts(self) -> Counter[str]:
        self._check_whole()
        return sum((Counter({step.name: len(rows)}) for step, rows in self._waiting.steps()), Counter[str]())

    def create_waiting(self, query: str | None = None) -> None:
        """Those that the query could match, or all."""
        self._check_whole()
        self._is_cut_short = True  # until the end, or a Ctrl-C would leave a file that lacks them and looks whole
        wanted, self._waiting = self._waiting.split(
            lambda step: query is None or step.name in query or bool(_ANY_TYPE.search(query))
        )
        for step, rows in wanted.steps():
            self._create(step, rows)
        self._is_cut_short = False

    def _create(self, step: Step, rows: pa.Table) -> None:
        is_first = not self._longest_list[step]
        counts = (pc.value_counts(rows[end]).field("counts") for end in ("source", "target"))
        self._longest_list[step] += max(pc.max(count).as_py() for count in counts)
        is_cheap_by_key = is_first or self._longest_list[step] <= LONG_LIST
        if is_cheap_by_key and (self._budget.is_frugal or not self._is_worth_copying(step, rows)):
            rows = rows.select([name for name in rows.column_names if rows[name].null_count < len(rows)])
            self._expect(statements.link_by_key(step, rows.column_names), rows, step)
        else:
            self._database.store(step, rows)

    def _is_worth_copying(self, step: Step, rows: pa.Table) -> bool:
        return len(rows) * NODES_PER_COPIED_ROW >= max(map(self._database.node_rows, (step.source, step.target)))

    def _expect(self, statement: str, rows: pa.Table, step: Step) -> None:
        if self._database.execute(statement, rows) != [[len(rows)]]:
            raise RuntimeError(f"a relationship {step.name} from {step.source} to {step.target} lacks one of its nodes")

    def _check_whole(self) -> None:
        if self._is_cut_short:
            raise RuntimeError("the writing of relationships was cut short")
