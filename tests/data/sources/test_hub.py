import json
from pathlib import Path

import pytest

from minimed import InputError
from minimed.data.sources.hub import fetch_model


def make_snapshot(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", "hub")
    folder = Path("hub/models--owner--name/snapshots/abc")
    folder.mkdir(parents=True)
    Path("hub/models--owner--name/refs").mkdir()
    Path("hub/models--owner--name/refs/main").write_text("abc")
    return folder


def test_a_download_is_whole_when_it_has_each_shard_of_its_index_however_they_are_numbered(monkeypatch):
    folder = make_snapshot(monkeypatch)
    shards = [f"model-0000{n}-of-00002.safetensors" for n in range(3)]
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": dict(enumerate(shards))}))
    for name in ("config.json", "tokenizer.json", *shards):
        (folder / name).touch()
    assert fetch_model("owner/name", offline=True).resolve() == folder.resolve()
    (folder / shards[0]).unlink()
    with pytest.raises(InputError, match="not downloaded"):
        fetch_model("owner/name", offline=True)


@pytest.mark.parametrize("tokenizer", [["spiece.model"], ["vocab.json", "merges.txt"]])
def test_a_tokenizer_in_an_older_layout_counts_as_downloaded(monkeypatch, tokenizer):
    folder = make_snapshot(monkeypatch)
    for name in ("config.json", "model.safetensors", *tokenizer):
        with pytest.raises(InputError, match="not downloaded"):
            fetch_model("owner/name", offline=True)
        (folder / name).touch()
    assert fetch_model("owner/name", offline=True).resolve() == folder.resolve()
