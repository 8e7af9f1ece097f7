import pytest

from ikp_wb.disasm.flow.cfg import EdgeKind, build_cfg
from ikp_wb.disasm.flow.unnamed_routines import with_named_routines
from ikp_wb.disasm.function import Function
from tests.code import BUILT_CUBINS, RECORDED_CUBINS, cfg_of, compiled, cubin_at, functions_at, instructions_of
from tests.oracles import bbcfg_successors, our_successors
from tests.support import CUBINS, KERNELS, RECORDINGS


def successors(cfg):
    return {block.start: list(block.successors) for block in cfg.blocks}


def assert_agrees_with_nvdisasm(path):
    functions = functions_at(path)
    theirs = bbcfg_successors(list(functions.values()))
    assert functions
    for name, function in functions.items():
        assert our_successors(function) == theirs[name], name


@pytest.mark.parametrize("path", BUILT_CUBINS + RECORDED_CUBINS, ids=lambda path: path.name)
def test_successors_agree_with_nvdisasm(path):
    assert_agrees_with_nvdisasm(path)


@pytest.mark.parametrize(("flag", "arch"), [("-rdc=true", "sm_80"), ("-rdc=true", "sm_120"), ("-G", "sm_90a")])
def test_successors_agree_with_nvdisasm_in_relocatable_and_debug_code(flag, arch, tmp_path):
    assert_agrees_with_nvdisasm(compiled(KERNELS / "cflow.cu", tmp_path / "cflow.cubin", flag, arch=arch))


def test_guarded_exit_falls_through():
    assert successors(cfg_of("@P0 EXIT", "STG.E [R2.64], R0", "EXIT")) == {0x00: [0x10], 0x10: []}


@pytest.mark.parametrize(
    "branch",
    [
        "@P0 BRA `(.L_x_1)",
        "@P0 BRA P1, `(.L_x_1)",
        "BRA.U !UP0, `(.L_x_1)",
        "@P0 BRA.U.ANY `(.L_x_1)",
        "BRA.DIV `(.L_x_1)",
        "BRA.DIV ~URZ, `(.L_x_1)",
        "BRA.CONV UR4, `(.L_x_1)",
        "@P0 CALL.REL.NOINC `(.L_x_1)",
    ],
)
def test_conditional_forms_have_both_edges(branch):
    cfg = cfg_of(branch, "NOP", ".L_x_1:", "EXIT")
    edges = [(edge.target, edge.kind) for edge in cfg.edges if edge.source == 0]
    assert edges == [(0x20, EdgeKind.TAKEN), (0x10, EdgeKind.FALL_THROUGH)]


@pytest.mark.parametrize(
    "line",
    ["BSSY B0, `(.L_x_1)", "WARPSYNC.COLLECTIVE R0, `(.L_x_1)", "@P0 BREAK B0", "BPT.TRAP 0x1", "CALL.ABS.NOINC `(f)"],
)
def test_labels_calls_and_traps_do_not_end_a_block(line):
    assert successors(cfg_of(line, "MOV R0, R1", ".L_x_1:", "EXIT")) == {0: []}


def test_jump_table_targets_are_the_only_successors():
    table = 'BRX R2 -0x10 (*"BRANCH_TARGETS .L_x_2,.L_x_1,.L_x_2"*)'
    assert cfg_of(table, "EXIT", ".L_x_1:", "EXIT", ".L_x_2:", "EXIT").blocks[0].successors == (0x30, 0x20)


def test_a_routine_does_not_run_on_into_the_next():
    cfg = build_cfg(instructions_of("BPT.TRAP 0x1", "RET.REL.NODEC R4 `(k)"), entries=[0x10])
    assert successors(cfg) == {0x00: [], 0x10: []}


def test_call_graph_names_local_recursive_and_indirect_calls():
    cflow = functions_at(CUBINS / "cflow.sm_90a.cubin")
    assert [call.routine.name for call in cflow["c_call"].calls] == ["$c_call$_Z2f1Pii", "$c_call$_Z2f2Pii"]
    assert [call.callee for call in cflow["c_indirect"].calls] == [None]
    spill = functions_at(CUBINS / "spill.sm_90a.cubin").values()
    recursive = [(function, call) for function in spill for call in function.calls if call.routine == call.caller]
    assert recursive
    assert all(function.loop_depth(call.routine.start) == 0 for function, call in recursive)


def test_a_call_to_a_label_returns_unless_it_is_ptxass_jump():
    """The first form is from cuBLAS's volta_cgemm kernels."""
    zoo = cubin_at(RECORDINGS / "zoo/zoo.cubin")

    def function(call):
        lines = "LEPC R32", f"{call} `(.L_x_1)", "FADD R0, R0, R1", "EXIT", ".L_x_1:", "MOV R0, RZ", "RET.ABS R32 0x20"
        return Function(zoo, *with_named_routines(zoo.functions["chase"], instructions_of(*lines)), None)

    called = function("CALL.REL")
    assert [(routine.name, routine.start) for routine in called.routines] == [("chase", 0), ("subroutine_1", 0x40)]
    assert [(call.offset, call.routine.start) for call in called.calls] == [(0x10, 0x40)]
    assert [(block.start, block.successors) for block in called.cfg.blocks] == [(0, ()), (0x40, ())]
    jumped = function("CALL.REL.NOINC")
    assert (jumped.calls, jumped.cfg.blocks[0].successors) == ((), (0x40,))
