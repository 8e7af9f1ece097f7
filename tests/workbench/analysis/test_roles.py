import pytest

from ikp_wb.workbench.analysis.code.regions import RegionRequest
from ikp_wb.workbench.analysis.function import FunctionAnalysis
from tests.profiled import MATMUL_CUBIN, analyses, built


def roles_of(kernel):
    return {role.name: role for role in built("roles.cu")[kernel].roles}


@pytest.mark.parametrize(("kernel", "budgets"), [("budgeted", (40, 232)), ("unbudgeted", (None, None))])
def test_producer_and_consumer_are_found_with_their_budgets(kernel, budgets):
    analysis, roles = built("roles.cu")[kernel], roles_of(kernel)
    assert len(roles) == 2
    producer, consumer = roles["producer"], roles["consumer"]
    assert (producer.budget, consumer.budget) == budgets
    assert producer.offsets.isdisjoint(consumer.offsets)
    opcodes = [{analysis.code.at(offset).opcode for offset in role.offsets} for role in (producer, consumer)]
    assert [found & {"LDGSTS", "HMMA"} for found in opcodes] == [{"LDGSTS"}, {"HMMA"}]
    assert 0 not in producer.offsets | consumer.offsets
    assert analysis.regions["producer"].offsets == producer.offsets


def test_spills_and_pressure_belong_to_the_starved_role():
    roles = roles_of("starved")
    assert roles["producer"].spill_sites == len(built("roles.cu")["starved"].code.info.spill_offsets) > 0
    assert roles["consumer"].spill_sites == 0
    assert roles["consumer"].peak_registers < roles["producer"].peak_registers <= roles["producer"].budget == 24


def test_a_kernel_whose_warps_all_copy_and_multiply_has_no_roles():
    assert analyses(MATMUL_CUBIN)["mm"].roles == ()


def test_a_role_yields_its_name_to_the_users_region():
    known = built("roles.cu")["budgeted"]
    request = RegionRequest.parse(["producer=roles.cu:15-28"])
    analysis = FunctionAnalysis(known.entry, known.code, request=request)
    assert [region.name for region in analysis.regions.roles if "producer" in region.name] == ["producer warps"]
    assert analysis.regions["producer"].origin == "option"
