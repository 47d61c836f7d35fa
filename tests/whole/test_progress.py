import io
import sys

import pytest

from vlmcal.progress import Progress

SHOW_CURSOR = "\x1b[?25h"


class Terminal(io.StringIO):
    def isatty(self):
        return True


def shown(monkeypatch, stream, kind):
    """What a piece of work that is cut short after its last step writes."""
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setenv("TERM", kind)
    with pytest.raises(KeyboardInterrupt), Progress("[red] eggs", 3, "photos") as progress:  # noqa: PT012
        progress.advance(3)
        raise KeyboardInterrupt
    assert sys.stderr is stream
    return stream.getvalue()


def test_a_terminal_gets_a_bar_and_its_cursor_back(monkeypatch):
    text = shown(monkeypatch, Terminal(), "xterm")

    assert all(part in text for part in ("[red] eggs", "━", "3/3", SHOW_CURSOR))


@pytest.mark.parametrize(("stream", "kind"), [(io.StringIO, "xterm"), (Terminal, "dumb")])
def test_a_log_or_a_plain_terminal_gets_whole_lines(monkeypatch, stream, kind):
    text = shown(monkeypatch, stream(), kind)

    assert text.startswith("[red] eggs: 3/3 photos, ")
    assert text.endswith(" left\n")
    assert "\x1b" not in text
