"""Every command of the function screen and its keys: the one table behind the bindings, the help and the palette."""

from dataclasses import dataclass

from textual.binding import Binding, BindingType

from ikp_wb.tui.state.session import View


@dataclass(frozen=True, slots=True)
class Command:
    keys: str  # Textual's names for them, with commas between.
    action: str
    title: str
    prompts: bool = False  # What is typed next is text, even if it comes in the same packet.

    @property
    def shown_keys(self) -> str:
        return " ".join(_KEY_NAMES.get(key, key.replace("ctrl+", "^")) for key in self.keys.split(","))


_KEY_NAMES = {
    **{key: key.capitalize() for key in ("backspace", "space", "tab")},
    "asterisk": "*",
    "colon": ":",
    "equals_sign": "=",
    "escape": "Esc",
    "greater_than_sign": ">",
    "less_than_sign": "<",
    "minus": "-",
    "left_square_bracket": "[",
    "plus": "+",
    "question_mark": "?",
    "shift+tab": "Shift+Tab",
    "slash": "/",
}

COMMANDS = {
    "Views": [
        *(Command(view.key, f"show('{view}')", f"Show {view}") for view in View),
        Command("tab", "next_pane(1)", "Go to the next pane"),
        Command("shift+tab", "next_pane(-1)", "Go to the previous pane"),
        Command("i", "detail", "Read the detail pane at full size, or leave it"),
        Command("F", "fill", "Fill the screen with this pane, or stop"),
        Command("m", "cycle_heat", "Cycle the heat metric"),
        Command("w", "switch_blame", "Switch samples between where it waited and what it waited for"),
        Command("e", "choose_frame(1)", "Attribute inlined code to the next frame: innermost, then outward"),
        Command("E", "choose_frame(-1)", "Attribute inlined code to the previous frame"),
        Command("B", "control_bits", "Show or hide the control bits in the listing"),
        Command("T", "app.switch_theme", "Switch between the dark and light themes"),
    ],
    "Going places": [
        Command("t", "go('taken')", "Follow the block's taken edge"),
        Command("f", "go('fall_through')", "Follow the block's fall-through edge"),
        Command("p", "go('predecessors')", "Go to a branch or a call that leads here"),
        Command("b,backspace", "back", "Go back"),
        Command("colon", "go_to", "Go to an offset, a block or a line", prompts=True),
        Command("slash", "search", "Search this pane", prompts=True),
        Command("n", "search_again(1)", "Next match"),
        Command("N", "search_again(-1)", "Previous match"),
        Command("asterisk", "walk('mainloop', 1)", "Go to the mainloop"),
        Command("x", "walk('hot_spot', 1)", "Next hot spot"),
        Command("X", "walk('hot_spot', -1)", "Previous hot spot"),
        Command("s", "walk('spill', 1)", "Next spill or reload"),
        Command("S", "walk('spill', -1)", "Previous spill or reload"),
        Command("d", "walk('divergent_branch', 1)", "Next divergent branch"),
        Command("D", "walk('divergent_branch', -1)", "Previous divergent branch"),
        Command("greater_than_sign", "next_function(1)", "Next kernel"),
        Command("less_than_sign", "next_function(-1)", "Previous kernel"),
        Command("O", "app.overview", "Go to the run's overview"),
        Command("o", "app.pick", "Open another function", prompts=True),
    ],
    "Following a value": [
        Command("v", "walk('history', 1)", "Next step in the spilled value's history"),
        Command("V", "walk('history', -1)", "Previous step in the spilled value's history"),
        Command("r", "go('definitions')", "Go to the definition of a register that this reads"),
        Command("u", "go('uses')", "Go to a use of what this writes"),
        Command("W", "go('waits')", "Go to what this waited for, or to what waited for it"),
        Command("c", "inline_chain(1)", "Walk the inline chain out, to the caller's line"),
        Command("C", "inline_chain(-1)", "Walk the inline chain in"),
        Command("escape", "deselect", "Stop lighting the selection"),
    ],
    "Graph": [
        Command("plus,equals_sign", "graph('zoom(1)')", "Zoom in"),
        Command("minus", "graph('zoom(-1)')", "Zoom out"),
        Command("space", "graph('toggle_fold')", "Fold the loop or region at the cursor, or unfold it"),
        Command("left_square_bracket", "graph('fold')", "Fold one level further out"),
        Command("a", "graph('toggle_folds')", "Unfold everything, or fold everything"),
        Command("z", "graph('toggle_unrun')", "Hide or show the blocks that never ran"),
        Command("M", "graph('toggle_minimap')", "Hide or show the minimap"),
    ],
    "Other": [
        Command("y", "copy", "Copy the row or the selection (OSC 52)"),
        Command("Y", "write", "Write this pane to a file", prompts=True),
        Command("question_mark", "help", "Help"),
        Command("q", "app.quit", "Quit"),
    ],
}


def bindings() -> list[BindingType]:
    commands = (command for group in COMMANDS.values() for command in group)
    return [
        Binding(command.keys, command.action, command.title, priority=command.prompts, id=command.action)
        for command in commands
    ]
