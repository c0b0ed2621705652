"""The count of Paddle's ops that generate, which `opgen list` and the README give."""

from opgen.cli import listing
from support import ROOT


def test_the_count_is_that_of_paddles_files(paddles):
    loaded, _ = paddles
    generated = [bound for bound in loaded.select() if not bound.entry.is_backward]
    counts = len(loaded.forward_names), len(generated)
    assert counts == (listing.PADDLE_OPS, listing.PADDLE_OPS_THAT_GENERATE)


def test_the_readme_gives_the_count():
    words = " ".join((ROOT / "README.md").read_text().split())
    assert f"{listing.PADDLE_OPS_THAT_GENERATE} of the {listing.PADDLE_OPS} ops" in words
