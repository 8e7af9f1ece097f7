"""The layout's invariants, on seeded random graphs: irreducible ones and unreachable nodes included."""

import random
from collections import defaultdict
from itertools import pairwise

import pytest

from ikp_wb.workbench.reports.layout import Size, lay_out

BOX = Size(20, 4)


def random_graph(seed):
    """Return mostly short forward links, as in code, among arbitrary ones; some nodes are left unreachable."""
    rng = random.Random(seed)
    count = rng.randint(1, 30)
    tallest = rng.choice([1, 2, 8])
    sizes = {node: Size(rng.randint(1, 30), rng.randint(1, tallest)) for node in range(count)}
    links = []
    for node in range(count):
        if node + 1 < count and rng.random() < 0.75:
            links.append((node, node + 1))
        links += [(node, rng.randrange(count)) for _ in range(rng.choice([0, 0, 1, 1, 1, 6]))]
    return sizes, links


def cells_of(route):
    """Return each cell of the route with the directions in which the route leaves it."""
    cells = defaultdict(set)
    for start, end in pairwise(route.points):
        assert (start.x == end.x) != (start.y == end.y), f"{route} has a segment that is empty or oblique"
        dx, dy = (end.x > start.x) - (end.x < start.x), (end.y > start.y) - (end.y < start.y)
        x, y = start
        while (x, y) != end:
            cells[x, y].add((dx, dy))
            x, y = x + dx, y + dy
            cells[x, y].add((-dx, -dy))
    return cells


def edited_at_random(seed):
    """Merge some nodes into one, as a fold does, and take others out."""
    rng = random.Random(-seed)
    sizes, links = random_graph(seed)
    layout = lay_out(sizes, links)
    for _ in range(rng.randint(1, 3)):
        nodes = list(sizes)
        start = rng.randrange(len(nodes))
        first, *others = rng.choice([nodes[start : start + rng.randint(1, 8)], rng.sample(nodes, min(len(nodes), 2))])
        gone = {*others, *rng.sample(nodes, rng.randint(0, 1))} - {first}
        sizes = {node: size for node, size in sizes.items() if node not in gone}
        sizes[first] = Size(rng.randint(1, 40), rng.randint(1, 5))
        links = [tuple(first if end in others else end for end in link) for link in links]
        links = [link for link in links if gone.isdisjoint(link)]
    return sizes, links, layout.edited(sizes, links)


@pytest.fixture(scope="module", params=["fresh", "edited"])
def random_layouts(request):
    if request.param == "edited":
        return list(map(edited_at_random, range(250)))
    return [(sizes, links, lay_out(sizes, links)) for sizes, links in map(random_graph, range(250))]


def owners_of_cells(layout):
    owners = {}
    for node, box in layout.boxes.items():
        for cell in ((x, y) for x in range(box.x, box.right + 1) for y in range(box.y, box.bottom + 1)):
            assert owners.setdefault(cell, node) == node, "two boxes overlap"
    return owners


def test_every_node_has_room_and_every_link_a_route(random_layouts):
    for sizes, links, layout in random_layouts:
        assert [(route.source, route.target) for route in layout.routes] == list(dict.fromkeys(links))
        for node, size in sizes.items():
            assert layout.boxes[node].width >= size.width
            assert layout.boxes[node].height == size.height
        cells = [*owners_of_cells(layout), *(point for route in layout.routes for point in route.points)]
        assert all(0 <= x < layout.width and 0 <= y < layout.height for x, y in cells)


def test_a_route_touches_boxes_only_at_its_two_ends(random_layouts):
    for _, _, layout in random_layouts:
        owners = owners_of_cells(layout)
        for route in layout.routes:
            touched = {cell: owners[cell] for cell in cells_of(route) if cell in owners}
            assert touched == {route.points[0]: route.source, route.points[-1]: route.target}


def test_routes_to_different_targets_meet_only_to_cross(random_layouts):
    crossing = [{(-1, 0), (1, 0)}, {(0, -1), (0, 1)}]
    for _, _, layout in random_layouts:
        owners = owners_of_cells(layout)
        users = defaultdict(lambda: defaultdict(set))
        for route in layout.routes:
            for cell, directions in cells_of(route).items():
                users[cell][route.target] |= directions
        for cell, by_target in users.items():
            if len(by_target) > 1 and cell not in owners:
                assert list(by_target.values()) in (crossing, crossing[::-1])


def test_the_links_between_two_lines_hold_every_route_there(random_layouts):
    for _, _, layout in random_layouts:
        on_line = defaultdict(set)
        for route in layout.routes:
            for _, y in cells_of(route):
                on_line[y].add((route.source, route.target))
        for y, links in on_line.items():
            assert links <= set(layout.links_between(y, y))


def test_a_chain_with_a_stretch_merged_looks_as_if_laid_out_afresh():
    def chain(nodes):
        return dict.fromkeys(nodes, BOX), [*pairwise(nodes), (0, 9)]

    edited, fresh = lay_out(*chain(range(10))).edited(*chain([0, 1, 2, 8, 9])), lay_out(*chain([0, 1, 2, 8, 9]))
    assert (edited.boxes, edited.routes, edited.height) == (fresh.boxes, fresh.routes, fresh.height)


def test_the_main_path_is_a_straight_line():
    layout = lay_out(dict.fromkeys(range(4), BOX), [(0, 1), (0, 2), (1, 3), (2, 3)])
    assert layout.boxes[0].x == layout.boxes[1].x == layout.boxes[3].x < layout.boxes[2].x
    assert len(layout.routes[0].points) == len(layout.routes[2].points) == 2


def test_a_loop_exit_lies_below_the_whole_loop():
    layout = lay_out(dict.fromkeys(range(5), BOX), [(0, 1), (1, 4), (1, 2), (2, 3), (3, 1)])
    assert layout.boxes[4].y > layout.boxes[3].bottom


def test_nested_loops_nest():
    layout = lay_out(dict.fromkeys(range(4), BOX), [(0, 1), (1, 2), (2, 1), (2, 3), (3, 0)])
    inner, outer = (min(point.x for point in route.points) for route in layout.routes if route.target < route.source)
    assert outer < inner


def test_unreachable_nodes_lie_below_the_rest():
    layout = lay_out(dict.fromkeys(range(3), BOX), [(0, 2), (1, 2)])
    assert layout.boxes[1].y > layout.boxes[2].bottom


def test_thousands_of_jumps_to_one_exit_share_one_lane():
    count = 5000
    links = [link for node in range(count) for link in ((node, node + 1), (node, count))]
    assert lay_out(dict.fromkeys(range(count + 1), BOX), links).width < BOX.width + 10


def test_an_empty_graph_is_an_empty_layout():
    layout = lay_out({}, [])
    assert (layout.width, layout.height, layout.routes) == (0, 0, ())
