"""Moving about in the HTML report: the address, Back, the keys and small windows."""

import pytest

from ikp_wb.workbench.model.metrics import SAMPLES

# For what browsers are known to differ in: history, restored forms, scrolling, focus and layout.
in_both_browsers = pytest.mark.parametrize("page", ["chromium", "firefox"], indirect=True)

SHOWN = ".view:not([hidden])"


def cursor(page):
    """The instruction at the cursor, which must be in sight."""
    (offset,) = page.in_sight(".sass .cursor i")
    return int(offset, 16)


def heat(page):
    return page.evaluate(f'document.querySelector("{SHOWN} select").selectedOptions[0].text')


@in_both_browsers
def test_the_heat_goes_from_kernel_to_kernel_and_back_keeps_its_name_and_figures_together(page, zoo):
    def figure_of_the_load():
        return dict(zip(page.texts(".sass .row i"), page.texts(".sass .row b"), strict=True))["0100"]

    page.open(zoo, "#chase")
    assert (heat(page), figure_of_the_load()) == ("samples: what warps waited for", "99%")
    page.click("nav a", "Code")
    page.press("m")
    assert (heat(page), figure_of_the_load()) == ("samples: where warps waited", "")
    page.click("nav a", "Overview")
    page.click("td a", "strided")
    assert heat(page) == "samples: where warps waited"
    page.press("m")
    page.back()
    page.back()
    assert page.evaluate("document.title") == "chase - ikp-wb"
    assert (heat(page), figure_of_the_load()) == ("samples: where warps waited", "")


@in_both_browsers
def test_a_line_has_an_address_that_survives_a_reload(page, zoo):
    page.open(zoo, "#spill_hot")
    page.click(".source .row", "acc[k] = in[")
    page.press("m", "m", "n")
    at = cursor(page)
    address = page.settled_address()
    assert address == f"#spill_hot/code&at=zoo.cu:37&on={at:#x}&heat=executed"
    for come_back in page.reload, lambda: page.open(zoo, address):
        come_back()
        assert (page.in_sight(".source .chosen i"), cursor(page), heat(page)) == (["37"], at, "executed")


def test_a_link_to_a_line_of_ptx_shows_that_pane_in_a_narrow_window(page, zoo, zoo_kernels):
    line = zoo_kernels["chase"].code.ptx_line(0x100)
    with page.window(960, 700):
        page.open(zoo, "#chase/code")
        assert page.texts(".ptx .row") == []
        page.open(zoo, f"#chase/code&at=ptx:{line}")
        assert page.in_sight(".ptx .chosen i") == [str(line)]


def test_an_address_that_names_nothing_opens_the_first_view(page, zoo):
    page.open(zoo, "#no%20such&at=%&heat=none")
    assert page.texts("h1") == ["6 functions"]
    page.open(zoo, "#chase/code&at=0xffff0&on=constructor&heat=none")
    assert cursor(page) == 0x100


def test_an_overview_finding_opens_that_finding(page, zoo, zoo_kernels):
    second = zoo_kernels["strided"].findings[1]
    page.open(zoo)
    page.click(f'.ranked a[href$="{second.id}"]')
    assert page.in_sight(".finding.chosen h4") == [second.message]
    page.click(".finding.chosen a")
    assert cursor(page) == second.offset


@in_both_browsers
def test_back_undoes_a_jump_from_a_table_and_the_keys_follow_the_jump(page, zoo, zoo_kernels):
    kernel = zoo_kernels["spill_hot"]
    page.open(zoo, "#spill_hot/spills")
    page.evaluate(f'document.querySelector("{SHOWN} .spills .table").scrollBy(0, 300)')
    assert len(page.texts(".spills td a")) == len(kernel.spills.values) > 60
    page.evaluate(f'document.querySelector("{SHOWN} .spills .table").scrollIntoView({{block: "center"}})')
    before = page.in_sight(".spills td a")
    page.click(".spills td a", "#20")
    steps = list(kernel.spills.values[19].steps)
    assert page.texts(".step span:nth-child(2)") == list(map(hex, steps))
    visited = []
    for key in "j", "ArrowDown", "k":
        page.press(key)
        visited.append(cursor(page))
    assert visited == [steps[1], steps[2], steps[1]]
    page.back()
    assert page.in_sight(".spills td a") == before


def test_a_spill_s_history_opens_from_its_instruction_and_its_offsets_are_links(page, zoo, zoo_kernels):
    steps = zoo_kernels["spill_hot"].spills.values[0].steps
    reload = zoo_kernels["spill_hot"].spills.values[0].reloads[0].site.offset
    page.open(zoo, f"#spill_hot/code&at={reload:#x}")
    page.press("v")
    assert page.texts(".of-place h4")[0].startswith("Spilled value #1,")
    page.click(".step span:nth-child(2)", f"{steps[-1]:#x}")
    assert cursor(page) == steps[-1]
    page.press("Escape")
    assert (page.texts(".step"), page.texts(".sass .lit i")) == ([], [f"{steps[-1]:04x}"])


def test_a_hot_line_opens_on_its_costliest_instruction_and_keys_go_to_the_next(page, zoo, zoo_kernels):
    kernel = zoo_kernels["spill_hot"]
    line = next(offsets for (_, number), offsets in kernel.by_line.items() if number == 42)
    costliest = sorted(line, key=lambda offset: -(kernel.measured.at(SAMPLES, offset) or 0))
    assert costliest[0] != line[0]
    page.open(zoo, "#spill_hot/regions&heat=samples")
    page.evaluate(f'document.querySelectorAll("{SHOWN} .listing").forEach(box => box.scrollBy(400, 0))')
    page.click(".regions td a", "zoo.cu:42")
    assert cursor(page) == costliest[0]
    assert page.in_sight(".source .chosen i") == ["42"]  # The pane is no longer scrolled sideways.
    page.press("n")
    assert cursor(page) == costliest[1]
    shares = []
    for key in "xxX":
        page.press(key)
        shares.append(float(page.texts(".source .chosen b")[0].rstrip("%")))
    hottest = sorted((float(text.rstrip("%")) for text in page.texts(".source b") if text), reverse=True)
    assert shares == [hottest[1], hottest[2], hottest[1]]


@in_both_browsers
def test_j_and_k_move_in_the_pane_that_was_clicked_even_after_a_choice_of_heat(page, zoo):
    page.open(zoo, "#chase/code&at=0xe0")
    page.press("j", "j", "k")
    assert cursor(page) == 0xF0
    page.click(".source .row", "int i = blockIdx")
    (line,) = page.texts(".source .chosen i")
    page.evaluate(f"""(choice => {{
        choice.focus();
        choice.value = "executed";
        choice.dispatchEvent(new Event("change"));
    }})(document.querySelector("{SHOWN} select"))""")
    page.press("ArrowDown")
    assert int(page.texts(".source .chosen i")[0]) > int(line)
    assert heat(page) == "executed"


def test_a_table_sorts_by_its_figures_and_not_by_their_words(page, zoo, zoo_kernels):
    def names():
        return page.texts("#overview td:first-child")

    page.open(zoo)
    first = names()
    by_size = sorted(first, key=lambda name: -len(zoo_kernels[name].code.instructions))
    orders = []
    for _ in range(3):
        page.click("th button", "instructions")
        orders.append(names())
    assert (orders[0], orders[1][-1], orders[2]) == (by_size, by_size[0], first)


@pytest.mark.parametrize(
    ("page", "size"), [("firefox", (683, 640)), ("chromium", (960, 700)), ("chromium", (420, 800))], indirect=["page"]
)
def test_in_a_small_window_nothing_covers_the_code_or_the_links(page, zoo, size):
    with page.window(*size):
        page.open(zoo, "#spill_hot")
        assert page.in_sight("nav :is(a, select)") == page.texts("nav :is(a, select)")
        page.click(".finding a")
        (sass,), (figures,) = page.boxes(".sass .listing"), page.boxes(".detail")
        assert sass["bottom"] <= figures["top"] + 1 < figures["bottom"] <= size[1]
        assert len(page.in_sight(".sass .row i")) >= 12
        assert cursor(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
