"""Replies that users stored still answer the same requests, in each API."""

import shutil
from pathlib import Path

import pytest
from provider import Provider
from recorder.shop import Shop, calls_in
from support import write


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("frozen", sorted(Path(__file__).parent.glob("*/replay")))
def test_stored_replies_are_replayed(frozen, tmp_path):
    with Provider(lambda _: 500) as provider:
        shop = Shop(tmp_path / "shop", provider)
        shutil.copytree(frozen, shop.folder, dirs_exist_ok=True)
        then = shop.rows()
        write(shop.folder / "tools.py", (frozen / "tools.py").read_text() + "# a comment\n")
        assert shop.record("--offline", has_key=False) == 0
    assert "Replayed 16 model calls" in shop.said
    for old, new in zip(then, shop.rows(), strict=True):
        assert (calls_in(new), new["cost"]) == (calls_in(old), old["cost"])
        assert new["recorded"]["sample"] == old["recorded"]["sample"]
