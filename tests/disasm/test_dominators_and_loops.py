import networkx
from hypothesis import given
from hypothesis import strategies as st

from ikp_wb.disasm.flow.dominators import dominator_tree, post_dominator_tree
from ikp_wb.disasm.flow.loops import find_loops
from tests.code import cfg_of


@st.composite
def graphs(draw):
    """Any graph at all: irreducible, with unreachable blocks, with no way out."""
    size = draw(st.integers(1, 14))
    lines = []
    for node in range(size):
        targets = draw(st.lists(st.integers(0, size - 1), max_size=3))
        table = f'BRX R0 0x0 (*"BRANCH_TARGETS {",".join(f".L_x_{target}" for target in targets)}"*)'
        lines += [f".L_x_{node}:", table if targets else draw(st.sampled_from(["EXIT", "@P0 EXIT"]))]
    return cfg_of(*lines, "EXIT")


def digraph(cfg):
    return networkx.DiGraph({block.start: block.successors for block in cfg.blocks})


def reachable(graph, roots, without=None):
    rest = graph.subgraph(set(graph) - {without})
    return {node for root in roots if root != without for node in networkx.descendants(rest, root) | {root}}


def assert_matches_brute_force(tree, graph, roots):
    nodes = reachable(graph, roots)
    dominated = {upper: nodes - reachable(graph, roots, without=upper) for upper in nodes}
    for lower in nodes:
        above = {upper for upper in nodes if lower in dominated[upper]}
        assert {upper for upper in graph if tree.dominates(upper, lower)} == above
        assert tree.immediate(lower) == min(above - {lower}, key=lambda upper: len(dominated[upper]), default=None)


@given(graphs())
def test_dominators_match_brute_force(cfg):
    assert_matches_brute_force(dominator_tree(cfg, [0]), digraph(cfg), [0])


@given(graphs())
def test_post_dominators_match_brute_force(cfg):
    exits = [block.start for block in cfg.blocks if block.last.opcode == "EXIT"]
    assert_matches_brute_force(post_dominator_tree(cfg), digraph(cfg).reverse(), exits)


@given(graphs())
def test_loops_nest_and_account_for_every_cycle(cfg):
    graph, loops = digraph(cfg), find_loops(cfg, {0})
    for loop in loops:
        assert networkx.is_strongly_connected(graph.subgraph(loop.blocks))
        assert loop.parent is None or set(loop.blocks) < set(loop.parent.blocks)
        assert loop.depth == len(list(loops.around(loop.header)))
    cyclic = [nodes for nodes in networkx.strongly_connected_components(graph) if graph.subgraph(nodes).edges]
    assert sorted(map(sorted, cyclic)) == [list(loop.blocks) for loop in loops if loop.depth == 1]
    graph.remove_edges_from([edge for edge in graph.edges if loops.is_back_edge(*edge)])
    assert networkx.is_directed_acyclic_graph(graph)


def test_a_cycle_with_two_ways_in_is_one_loop():
    cfg = cfg_of("@P0 BRA `(.L_x_2)", ".L_x_1:", "MOV R0, R1", ".L_x_2:", "@P1 BRA `(.L_x_1)", "EXIT")
    assert [(loop.header, loop.entries, loop.depth) for loop in find_loops(cfg, {0})] == [(0x10, (0x10, 0x20), 1)]


def test_a_long_chain_needs_no_recursion():
    cfg = cfg_of(".L_x_0:", *["@P0 EXIT"] * 5000, "@P1 BRA `(.L_x_0)", "EXIT")
    assert dominator_tree(cfg, [0]).dominates(0x10, cfg.blocks[-1].start)
    assert [len(loop.blocks) for loop in find_loops(cfg, {0})] == [5001]
