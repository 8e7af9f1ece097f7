"""Liveness and chains of definitions, on written cases, against an interpreter, and against nvdisasm."""

import re
from random import Random

import pytest

from ikp_wb.disasm.sass.life_ranges import OPTIONS
from ikp_wb.disasm.sass.register_access import access_of
from ikp_wb.disasm.sass.registers import GPRS, STACK_POINTER, mask_of, names, singles
from tests.profiled import ZOO_CUBIN, analyses
from tests.written import analysis_of

R4 = mask_of("R4")
USE = "STS [RZ], R4"


def dataflow_of(*lines, **options):
    return analysis_of(*lines, **options).dataflow


def test_a_guarded_write_does_not_kill():
    flow = dataflow_of("MOV R4, 0x1", "@P0 MOV R4, 0x2", USE, "EXIT")
    assert flow.definitions(0x20) == (0x00, 0x10)
    assert flow.live_before(0x10) & R4


def test_writes_under_opposite_guards_kill():
    flow = dataflow_of("MOV R4, 0x1", "@P0 MOV R4, 0x2", "@!P0 MOV R4, 0x3", USE, "EXIT")
    assert flow.definitions(0x30) == (0x10, 0x20)
    assert (flow.uses(0x00), flow.live_after(0x00) & R4) == ((), 0)


def test_a_guard_that_is_rewritten_is_another_guard():
    flow = dataflow_of("MOV R4, 0x1", "@P0 MOV R4, 0x2", "ISETP.EQ.AND P0, PT, R5, RZ, PT", "@P0 " + USE, "EXIT")
    assert flow.definitions(0x30, R4) == (0x00, 0x10)
    assert flow.live_after(0x00) & R4


def test_a_read_sees_only_the_write_under_its_own_guard():
    flow = dataflow_of("MOV R4, 0x1", "@P0 MOV R4, 0x2", "@!P0 MOV R4, 0x3", "@P0 " + USE, "EXIT")
    assert flow.definitions(0x30, R4) == (0x10,)


def test_a_register_is_not_live_before_anything_has_written_it():
    flow = dataflow_of("NOP", "@P0 MOV R4, 0x2", USE, "EXIT")
    assert [bool(flow.live_before(offset) & R4) for offset in (0x00, 0x10, 0x20)] == [False, False, True]


def test_a_loop_carries_a_value_back():
    flow = dataflow_of("MOV R4, RZ", ".L_a:", "IADD3 R4, R4, 0x1, RZ", "@P0 BRA `(.L_a)", USE, "EXIT")
    assert flow.definitions(0x10) == (0x00, 0x10)
    assert flow.uses(0x10) == (0x10, 0x30)


def test_each_register_of_a_wide_result_has_its_own_uses():
    flow = dataflow_of("LDS.64 R4, [RZ]", USE, "STS [RZ], R5", "EXIT")
    assert (flow.uses(0x00), flow.uses(0x00, R4)) == ((0x10, 0x20), (0x10,))


def test_values_pass_into_and_out_of_a_subroutine_and_around_it():
    call = "CALL.REL.NOINC `(f)"
    flow = dataflow_of(
        *("MOV R4, 0x1", "MOV R6, 0x1", call, "STS [R6], R5"),
        *("MOV R4, 0x2", "MOV R6, 0x2", call, "STS [R6], R5", "EXIT"),
        *("f:", "MOV R5, R4", "RET.REL.NODEC R20 `(written)"),
    )
    assert flow.definitions(0x90) == (0x00, 0x40)
    assert flow.definitions(0x30) == (0x10, 0x90)  # Not the R6 that passes through the other call.
    assert flow.uses(0x90) == (0x30, 0x70)
    assert names(flow.live_before(0x90) & GPRS) == ("R4", "R6", "R20", "R21")
    assert not flow.live_before(0x20) & mask_of("R5")


def test_a_call_to_another_section_follows_the_convention():
    flow = dataflow_of(
        *("MOV R16, 0x1", "MOV R8, 0x1", "STS [RZ], R8", "MOV R4, 0x1", "CALL.ABS.NOINC `(g)", "STS [R16], R4", "EXIT")
    )
    assert flow.definitions(0x50) == (0x00, 0x40)
    assert (flow.uses(0x30), flow.uses(0x10)) == ((0x40,), (0x20,))
    assert not flow.access(0x40).exact


def test_a_device_function_has_inputs_and_results():
    flow = dataflow_of("FADD R4, R4, R5", "RET.ABS.NODEC R20 0x0", kind="device")
    assert (flow.definitions(0x00), flow.from_entry(0x00), flow.uses(0x00)) == ((), True, (0x10,))


def random_program(random, guards=("", "", "@P0 ", "@!P0 ", "@P1 ", "@!P1 "), subroutines=("f", "g")):
    lines = []
    for routine in ("", *subroutines):
        length = random.randint(2, 14)
        lines += [f"{routine}:"] * bool(routine)
        for place in range(length):
            a, b, c = (f"R{random.randint(4, 7)}" for _ in range(3))
            choices = [f"IADD3 {a}, {b}, {c}, RZ", f"MOV {a}, 0x1", f"MOV {a}, 0x2", f"STS [RZ], {a}"]
            choices += [f"ISETP.EQ.AND P{random.randint(0, 1)}, PT, {a}, RZ, PT"]
            choices = [random.choice(guards) + choice for choice in choices]
            choices += [f"@P{random.randint(0, 1)} BRA `(.L_{routine}{random.randrange(length)})"]
            choices += [
                f"{random.choice(guards)}CALL.REL.NOINC `({callee})" for callee in subroutines[: random.randint(0, 2)]
            ]
            lines += [f".L_{routine}{place}:", random.choice(choices)]
        lines.append("RET.REL.NODEC R20 `(written)" if routine else "EXIT")
    return lines


def run(code, random):
    """Yield the instructions that one lane meets, each with whether its guard holds."""
    starts = {routine.name: routine.start for routine in code.routines}
    predicates, returns, offset = {"P0": True, "P1": False}, [], 0
    for _ in range(200):
        instruction = code.at(offset)
        guard = instruction.guard
        holds = guard is None or predicates[guard.register] != guard.negated
        yield instruction, holds
        offset += 16
        if holds and instruction.opcode == "ISETP":
            predicates[instruction.operands[0]] = random.random() < 0.5
        elif holds and instruction.opcode == "BRA":
            offset = instruction.targets[0]
        elif holds and instruction.opcode == "CALL":
            returns.append(offset)
            offset = starts[instruction.callee]
        elif instruction.opcode == "RET":
            offset = returns.pop()
        elif instruction.opcode == "EXIT":
            return


@pytest.mark.parametrize("seed", range(4))
def test_whatever_a_run_reads_was_defined_and_live(seed):
    random, checked = Random(seed), 0
    for _ in range(60):
        analysis = analysis_of(*random_program(random))
        flow, trace, writers = analysis.dataflow, [], {}
        for instruction, holds in run(analysis.code, random):
            trace.append(instruction.offset)
            own = access_of(instruction, 90)
            for register in singles(own.reads if holds else mask_of(instruction.guard.register)):
                if (step := writers.get(register)) is None:
                    assert flow.from_entry(instruction.offset, register)
                    continue
                assert trace[step] in flow.definitions(instruction.offset, register)
                assert instruction.offset in flow.uses(trace[step], register)
                assert all(flow.live_before(offset) & register for offset in set(trace[step + 1 :]))
                checked += 1
            writers.update(dict.fromkeys(singles(own.writes * holds), len(trace) - 1))
    assert checked > 500


def readers_by_search(code, writer, register):
    found, seen, pending = set(), set(), [writer]
    while pending:
        instruction = code.at(pending.pop())
        following = [instruction.offset + 16] * (instruction.opcode != "EXIT")
        for offset in {*instruction.targets, *following} - seen:
            seen.add(offset)
            access = access_of(code.at(offset), 90)
            found.update([offset] if access.reads & register else [])
            pending += [] if access.writes & register else [offset]
    return tuple(sorted(found))


def test_without_guards_or_calls_the_chains_are_exactly_those_of_a_search():
    random = Random(0)
    for _ in range(300):
        analysis = analysis_of(*random_program(random, guards=("",), subroutines=()))
        flow = analysis.dataflow
        for offset in analysis.code.index_of:
            if written := flow.access(offset).writes:
                expected = readers_by_search(analysis.code, offset, written)
                assert (flow.uses(offset), bool(flow.live_after(offset) & written)) == (expected, bool(expected))


@pytest.mark.parametrize("name", ["spill_hot", "local_array", "chase", "ragged_loop"])
def test_as_many_registers_are_in_use_as_nvdisasm_counts(name):
    analysis = analyses(ZOO_CUBIN)[name]
    code, flow = analysis.code, analysis.dataflow
    table = code.tool.run(code.cubin, OPTIONS, dataflow=True, names=[name])
    theirs = {int(at, 16): int(count) for at, count in re.findall(r"/\*(\w{4})\*/.*?// \|\s*(\d+)", table)}
    for offset in list(code.index_of)[:-1]:
        in_use = flow.live_before(offset) | flow.live_after(offset) | flow.access(offset).writes | STACK_POINTER
        assert (in_use & GPRS).bit_count() == theirs[offset], hex(offset)
