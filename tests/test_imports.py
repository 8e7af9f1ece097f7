"""import-linter forbids cycles among siblings. This covers the rest: a package and a module inside it."""

import grimp
import networkx as nx


def test_no_module_is_in_an_import_cycle():
    imports = grimp.build_graph("ikp_wb", cache_dir=None)
    graph = nx.DiGraph({module: imports.find_modules_directly_imported_by(module) for module in imports.modules})
    assert len(graph) > 300
    assert [cycle for cycle in nx.strongly_connected_components(graph) if len(cycle) > 1] == []
