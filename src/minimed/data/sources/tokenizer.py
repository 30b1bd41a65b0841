"""Load the tokenizer cl100k_base, with which HELM measures the long records of MedAlign and EHRSHOT.

minimed downloads its file itself, because tiktoken would ignore --offline and keep it in a temporary folder.
"""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from minimed.data.sources.downloads import fetch_file
from minimed.errors import require_extra
from minimed.settings import DownloadSettings

if TYPE_CHECKING:
    from tiktoken import Encoding

URL = "https://openaipublic.blob.core.windows.net/encodings/cl100k_base.tiktoken"
SHA256 = "223921b76ee99bde995b7ff738513eef100fb51d18c93597a113bcffe865b2a7"
FILE_NAME = "9b5ad71b2ce5302211f9c61530b329a4922fc6a4"  # the name under which tiktoken looks for it
FOLDER_VARIABLE = "TIKTOKEN_CACHE_DIR"
HINT = f"Run `minimed fetch medhelm` with a network and copy the cache, or set {FOLDER_VARIABLE} to a folder with it."


def fetch_tokenizer(downloads: DownloadSettings, keep: bool = False) -> Path:
    """Return the path of the tokenizer's file, as `fetch_file` does. One in tiktoken's folder saves the download."""
    copies = [Path(folder, FILE_NAME)] if (folder := os.environ.get(FOLDER_VARIABLE)) else []
    return fetch_file(FILE_NAME, URL, SHA256, HINT, downloads, copies, keep)


def load_tokenizer(downloads: DownloadSettings) -> "Encoding":
    """Return the tokenizer. Raise MissingData if tiktoken is not installed, or if its file cannot be had."""
    require_extra("medhelm", "Measuring long records", module="tiktoken")
    import tiktoken

    folder, users_folder = fetch_tokenizer(downloads).parent, os.environ.get(FOLDER_VARIABLE)
    os.environ[FOLDER_VARIABLE] = str(folder)  # tiktoken has no other way to be told
    try:
        return tiktoken.get_encoding("cl100k_base")
    finally:
        del os.environ[FOLDER_VARIABLE]
        if users_folder is not None:
            os.environ[FOLDER_VARIABLE] = users_folder
