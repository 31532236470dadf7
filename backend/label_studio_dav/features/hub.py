"""Fetch a model from the Hugging Face hub: with a time-out on every request, and all files of one commit."""

from collections.abc import Callable
from pathlib import Path

TIMEOUT = 15.0
PINNED = {"Xenova/all-MiniLM-L6-v2": "751bff37182d3f1213fa05d7196b954e230abad9"}
"""The commit of each default model, so that every installation computes the same vectors."""

Choose = Callable[[list[str]], list[str]]
"""Picks the files to fetch from all of a model's, or none if they make no usable model.

It puts last a file without which it picks none, so that a download that was cut short is never taken for a model.
"""


def model_folder(model: str, choose: Choose) -> Path:
    """A folder with the model's files. `model` is a folder, a name, or `name@revision`. A copy in the cache is used."""
    from huggingface_hub import HfApi, hf_hub_download, try_to_load_from_cache

    if (folder := Path(model).expanduser()).is_dir():
        return folder
    name, _, revision = model.partition("@")
    revision = revision or PINNED.get(name, "main")
    config = try_to_load_from_cache(name, "config.json", revision=revision)
    if isinstance(config, str) and choose(files_in(Path(config).parent)):
        return Path(config).parent
    # `snapshot_download` would list the files with no time-out.
    listing = HfApi().model_info(name, revision=revision, timeout=TIMEOUT)
    # Asked for by the revision's own name, this file makes the cache remember which commit that is.
    folder = Path(hf_hub_download(name, "config.json", revision=revision, etag_timeout=TIMEOUT)).parent
    for file in choose([sibling.rfilename for sibling in listing.siblings or ()]):
        hf_hub_download(name, file, revision=folder.name, etag_timeout=TIMEOUT)
    return folder


def files_in(folder: Path) -> list[str]:
    """The paths below a model's folder, as the hub writes them."""
    return [path.relative_to(folder).as_posix() for path in folder.rglob("*")]
