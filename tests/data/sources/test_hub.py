import json
from pathlib import Path

import pytest

from minimed import InputError
from minimed.data.sources.hub import fetch_chat_template, fetch_model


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


def test_a_chat_template_that_may_be_missing_is_fetched_or_warned_of(monkeypatch, caplog):
    folder, fetched = make_snapshot(monkeypatch), []
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, file, revision: fetched.append(file))
    (folder / "tokenizer_config.json").write_text('{"chat_template": null}')
    fetch_chat_template("owner/name", folder, offline=False)
    assert fetched == ["chat_template.jinja"] and not caplog.text
    fetch_chat_template("owner/name", folder, offline=True)
    assert len(fetched) == 1 and "without a chat template" in caplog.text
    (absent := Path("hub/models--owner--name/.no_exist/abc")).mkdir(parents=True)
    (absent / "chat_template.jinja").touch()
    fetch_chat_template("owner/name", folder, offline=False)
    assert len(fetched) == 1
