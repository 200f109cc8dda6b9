"""The statements that Ladybug is given: its DDL, and the bulk writes of a table passed as `$rows`."""

import pyarrow as pa

from graphsvc.store.change import Action, Step
from graphsvc.store.schema import EDGE_TYPES, FORMAT_VERSION, NODE_TYPES, STORE_ID
from graphsvc.store.types import BOOLEAN, BYTES, FLOAT, INTEGER, TEXT, TEXTS, TIME

PAGE_BYTES = 4096
_TYPES = {
    TEXT: "STRING",
    INTEGER: "INT64",
    FLOAT: "DOUBLE",
    BOOLEAN: "BOOLEAN",
    BYTES: "BLOB",
    TIME: "TIMESTAMP",
    TEXTS: "STRING[]",
}


def ddl() -> list[str]:
    def columns(fields: list[pa.Field]) -> list[str]:
        return [f"`{field.name}` {_TYPES[field.type]}" for field in fields]

    nodes = {label: [*columns(list(node.schema)), "PRIMARY KEY (id)"] for label, node in NODE_TYPES.items()}
    edges = {
        name: [*(f"FROM `{a.label}` TO `{b.label}`" for a, b in edge.ends), *columns(list(edge.schema)[2:])]
        for name, edge in EDGE_TYPES.items()
    }
    return [
        *(f"CREATE NODE TABLE `{label}` ({', '.join(parts)})" for label, parts in nodes.items()),
        *(f"CREATE REL TABLE `{name}` ({', '.join(parts)})" for name, parts in edges.items()),
        # Functions that Neo4j has and that queries on a provenance graph can't do without.
        "CREATE MACRO type(x) AS label(x)",
        "CREATE MACRO datetime(x) AS CAST(CAST(CAST(x AS STRING) AS TIMESTAMP_TZ) AS TIMESTAMP)",  # keeps an offset
        "CREATE MACRO toString(x) AS CAST(x AS STRING)",
        f"CREATE (:Store {{id: '{STORE_ID}', format_version: {FORMAT_VERSION}}})",
    ]


def find(label: str) -> str:
    """The nodes whose ids are in the first column, as `n`."""
    return f"LOAD FROM $rows MATCH (n:`{label}` {{id: c0}})"


def write(step: Step, columns: list[str]) -> str:
    node = find(step.source or step.name)
    match step.action:
        case Action.DELETE:
            return f"{node} DETACH DELETE n"
        case Action.UNLINK:
            return f"{node}-[r:`{step.name}`]->() DELETE r"
        case Action.CREATE:
            return f"COPY `{step.name}` FROM $rows"
        case Action.UPDATE:
            return f"{node} SET " + ", ".join(f"n.`{name}` = c{i}" for i, name in enumerate(columns) if i)
        case Action.LINK:
            return f"COPY `{step.name}` FROM $rows (from='{step.source}', to='{step.target}')"


def widest_block(label: str) -> str:
    """The bytes on disk of the largest block of these nodes, or null."""
    return (
        f"CALL storage_info('{label}') WHERE table_type = 'NODE' "
        f"WITH node_group_id, sum(num_pages) AS pages RETURN max(pages) * {PAGE_BYTES}"
    )


def link_by_key(step: Step, columns: list[str]) -> str:
    """Returns how many it made. Without the WITH, the engine would pair every source with every target."""
    properties = ", ".join(f"`{name}`: c{i}" for i, name in enumerate(columns) if i > 1)
    return (
        f"{find(step.source)} WITH * MATCH (m:`{step.target}` {{id: c1}}) "
        f"CREATE (n)-[:`{step.name}` {{{properties}}}]->(m) RETURN count(*)"
    )


def scannable(rows: pa.Table) -> pa.Table:
    """The rows with plain times and no keyword as a name.

    It is a new table of one batch: the engine crashes on a table it has seen, and drops rows after an empty batch.
    """
    columns = [column.cast(pa.timestamp("us")) if column.type == TIME else column for column in rows.columns]
    return pa.table(columns, names=[f"c{i}" for i in range(len(columns))]).combine_chunks()
