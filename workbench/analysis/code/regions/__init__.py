"""Which instructions belong to which region, whatever the region's origin."""

from ikp_wb.workbench.analysis.code.regions.find import find_regions
from ikp_wb.workbench.analysis.code.regions.region import Origin, Region, Regions
from ikp_wb.workbench.analysis.code.regions.request import RegionRequest

__all__ = ["Origin", "Region", "RegionRequest", "Regions", "find_regions"]
