"""Running an app under Pilot, and reading its screen."""

import asyncio
from functools import cache

from ikp_wb.tui.app import WorkbenchApp
from ikp_wb.tui.screens.loading import LoadingScreen
from ikp_wb.workbench.program import Options, open_program
from tests.support import RECORDINGS

SMALL, LARGE = (80, 24), (160, 50)
ZOO = RECORDINGS / "zoo"


def screen_lines(app):
    return [strip.text for strip in app.screen._compositor.render_strips()]


def screen_text(app):
    return "\n".join(screen_lines(app))


def screen_styles(app):
    return {segment.style for strip in app.screen._compositor.render_strips() for segment in strip if segment.style}


@cache
def program_at(path, *profiles, **options):
    return open_program(path, Options(profiles=profiles, **options))


def zoo():
    return program_at(ZOO / "zoo.cubin", ZOO / "zoo.ncu-rep")


class User:
    """Someone at the keyboard, who waits for the screen to settle."""

    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def settle(self):
        await self.pilot.pause()
        while isinstance(self.app.screen, LoadingScreen) or any(not worker.is_finished for worker in self.app.workers):
            await self.app.workers.wait_for_complete()
            await self.pilot.pause()
        await self.pilot.pause()
        return self.screen

    async def press(self, *keys):
        await self.pilot.press(*keys)
        return await self.settle()

    async def enter(self, key, text):
        """Open a prompt with `key`, and submit `text`."""
        return await self.press(key, *text, "enter")

    def find(self, text):
        """Return the cell at which the screen first shows `text`."""
        return next((line.index(text), y) for y, line in enumerate(screen_lines(self.app)) if text in line)

    async def click(self, text, times=1):
        await self.pilot.click(offset=self.find(text), times=times)
        return await self.settle()

    @property
    def screen(self):
        return screen_text(self.app)

    @property
    def footer(self):
        return screen_lines(self.app)[-1]

    @property
    def session(self):
        return self.app.screen.session

    @property
    def instruction(self):
        return self.session.analysis.code.at(self.session.offset)


def drive(program, pattern, script, size=LARGE, ascii_only=False):
    """Open the functions that `pattern` selects, and run the coroutine `script(user)`."""

    async def run():
        async with WorkbenchApp(program, program.select(pattern), ascii_only).run_test(size=size) as pilot:
            user = User(pilot)
            await user.settle()
            await script(user)

    asyncio.run(run())
