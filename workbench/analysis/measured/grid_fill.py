"""How much of the device a launch fills. Occupancy says what fits on one SM; a small grid leaves that room empty."""

from msgspec import Struct

from ikp_wb.disasm.elf.cubin import FunctionInfo
from ikp_wb.workbench.analysis.code.occupancy import MULTIPROCESSORS, Footprint, block_limits
from ikp_wb.workbench.model.gpu import Gpu
from ikp_wb.workbench.model.launches import LaunchShape


class GridFill(Struct, frozen=True):
    blocks: int  # In the grid.
    block_warps: int
    blocks_per_sm: int  # That fit at once.
    sm_count: int
    max_warps: int  # That an SM can hold.

    @property
    def wave(self) -> int:
        """The blocks that the device holds at once."""
        return self.blocks_per_sm * self.sm_count

    @property
    def waves(self) -> float:
        return self.blocks / self.wave

    @property
    def warps_per_sm(self) -> float:
        """The most warps that run at once, as a mean over all SMs, the empty ones too."""
        return min(self.blocks, self.wave) * self.block_warps / self.sm_count

    @property
    def warps_on_busiest_sm(self) -> int:
        return min(self.blocks_per_sm, -(-self.blocks // self.sm_count)) * self.block_warps

    @property
    def share(self) -> float:
        """Of the warps that the whole device can hold."""
        return self.warps_per_sm / self.max_warps

    @property
    def busy_sms(self) -> float:
        """How many SMs have a block, as a mean over the launch, if all blocks do the same work."""
        full_waves, rest = divmod(self.blocks, self.wave)
        if not full_waves or not rest or rest >= self.sm_count:
            return min(self.blocks, self.sm_count)
        # The last blocks have an SM each, and run up to `blocks_per_sm` times as fast as those that shared one.
        tail = 1 / self.blocks_per_sm
        return (full_waves * self.sm_count + tail * rest) / (full_waves + tail)


def grid_fill(info: FunctionInfo, shape: LaunchShape, gpu: Gpu | None) -> GridFill | None:
    """Return None where the device, or the kernel's needs, are unknown."""
    if not (gpu and gpu.sm_count and shape.blocks and shape.threads) or info.registers is None:
        return None
    if gpu.sm not in MULTIPROCESSORS:
        return None
    block = Footprint(shape.threads, info.registers, info.shared_bytes + shape.dynamic_shared_bytes, info.barriers)
    # It ran, so at least one block fits.
    fitting = max(1, min(block_limits(gpu.sm, block).values()))
    return GridFill(shape.blocks, block.warps, fitting, gpu.sm_count, MULTIPROCESSORS[gpu.sm].warps)
