from hypothesis import given
from hypothesis import strategies as st

from graphsvc.store.embedded.fold import fold
from tests.store.wishes import apply, granted, wishes


@given(wishes, st.integers(0, 7))
def test_a_fold_has_the_effect_of_its_changes(wishes, cut):
    nodes, edges = {}, []
    changes = list(granted(wishes, nodes, edges))
    folded_nodes, folded_edges = {}, []
    for change in (fold(changes[:cut]), fold(changes[cut:])):
        apply(change, folded_nodes, folded_edges)
    assert (folded_nodes, sorted(folded_edges)) == (nodes, sorted(edges))
