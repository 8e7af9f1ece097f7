"""The life of each spilled value: what made it, where it was stored and reloaded, and what used it."""

from collections.abc import Callable, Iterator, Sequence

from ikp_wb.disasm.function import Function
from ikp_wb.disasm.sass.instruction import Offset
from ikp_wb.disasm.sass.registers import singles
from ikp_wb.workbench.analysis.code.dataflow import Dataflow
from ikp_wb.workbench.analysis.code.spills.model import Cost, Reload, Site, SpilledValue
from ikp_wb.workbench.analysis.code.spills.origins import Holder, OriginFinder, Origins
from ikp_wb.workbench.analysis.code.spills.stack import Stack

_Costing = Callable[[Sequence[Site]], Cost]


def trace_values(
    code: Function, dataflow: Dataflow, stack: Stack, cost_of: _Costing, sites: Sequence[Site]
) -> tuple[SpilledValue, ...]:
    """Return the histories of the spills, the most costly first."""
    finder = OriginFinder(code, dataflow, stack)
    values = [_value(dataflow, stack, finder, cost_of, web) for web in _webs(stack, sites)]
    return tuple(sorted(values, key=lambda value: value.cost.rank, reverse=True))


def _webs(stack: Stack, sites: Sequence[Site]) -> Iterator[list[Site]]:
    """Yield the groups of sites that are joined by a store reaching a reload."""
    unplaced = {site.offset: site for site in sites}
    for site in sites:
        web, pending = [], [site.offset]
        while pending:
            if member := unplaced.pop(pending.pop(), None):
                web.append(member)
                pending += stack.partners.get(member.offset, ())
        if web:
            yield sorted(web, key=lambda each: each.offset)


def _value(
    dataflow: Dataflow, stack: Stack, finder: OriginFinder, cost_of: _Costing, sites: Sequence[Site]
) -> SpilledValue:
    stores = tuple(site for site in sites if site.op == "store")
    members = {store.offset for store in stores}
    reloads = tuple(_reload(dataflow, stack, site, members) for site in sites if site.op == "load")
    origins = _origins(finder, stack, stores)
    slot = min(site.slot or 0 for site in sites)
    return SpilledValue(
        space=sites[0].space,
        slot=slot,
        bytes=max((site.slot or 0) + site.bytes for site in sites) - slot,
        origins=tuple(sorted(origins.offsets)),
        stores=stores,
        reloads=reloads,
        cost=cost_of(sites),
        complete=origins.complete and all(reload.complete for reload in reloads),
    )


def _reload(dataflow: Dataflow, stack: Stack, site: Site, spill_stores: set[Offset]) -> Reload:
    stores, all_stores = stack.near_stores(site.offset)
    consumers, all_consumers = dataflow.near_uses(site.offset)
    return Reload(site, tuple(filter(spill_stores.__contains__, stores)), consumers, all_stores and all_consumers)


def _origins(finder: OriginFinder, stack: Stack, stores: Sequence[Site]) -> Origins:
    data = {store.offset: stack.by_offset[store.offset].data for store in stores}
    holders = [Holder(offset, register) for offset, registers in data.items() for register in singles(registers)]
    found = finder.find(holders)
    makers = found.offsets.union(offset for offset, registers in data.items() if not registers)  # A store of RZ.
    if not makers and not found.complete and (distant := finder.find_one(holders[0])) is not None:
        makers = frozenset((distant,))
    return found._replace(offsets=makers)
