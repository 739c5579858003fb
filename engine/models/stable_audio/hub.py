"""Files from the Hugging Face hub. What is in the cache is used without asking the network."""

from __future__ import annotations

import errno
from collections.abc import Sequence
from pathlib import Path

from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
)

from engine.errors import CueLatchError


def cached(repository: str, name: str) -> Path | None:
    try:
        path = try_to_load_from_cache(repository, name)
    except HFValidationError as error:
        raise CueLatchError(f"{repository} is neither a folder nor a name on the hub.") from error
    return Path(path) if isinstance(path, str) else None


def download(repository: str, name: str) -> Path | None:
    """None if the repository is open to the user and has no such file."""
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # the HTTP client's errors share no base, and vary with the hub's version
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) and error.__cause__ else error
        if _status(cause) == 404 and not isinstance(cause, RepositoryNotFoundError):
            return None
        raise CueLatchError(_explain(repository, cause)) from error


def fetch(repository: str, *names: str) -> Path:
    """Any one of these files, the earlier for choice."""
    for find in (cached, download):
        for name in names:
            if path := find(repository, name):
                return path
    raise CueLatchError(
        f"https://huggingface.co/{repository} has no {' or '.join(names)}; "
        "if its files have other names, download them into a folder and name that."
    )


def fetch_folder(repository: str, subfolder: str, needed: Sequence[str], optional: Sequence[str]) -> Path:
    """The optional files come first, so that a download which breaks off is never taken for a whole one."""
    prefix = f"{subfolder}/" if subfolder else ""
    if not all(cached(repository, prefix + name) for name in needed):
        for name in optional:
            download(repository, prefix + name)
    paths = [fetch(repository, prefix + name) for name in needed]
    return paths[-1].parent


def _status(error: BaseException) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _explain(repository: str, cause: BaseException) -> str:
    page, status = f"https://huggingface.co/{repository}", _status(cause)
    if isinstance(cause, OfflineModeIsEnabled):
        return f"{repository} has not been downloaded yet, and HF_HUB_OFFLINE forbids it; unset that once."
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS):
        return f"{repository} cannot be saved ({cause}); HF_HOME says where downloads go."
    if status is None:
        return f"{repository} downloads once from huggingface.co, which could not be reached ({cause})."
    if status in (401, 403):
        licence = "its licence"
        if repository.startswith("stabilityai/"):
            licence = "the Stability AI Community Licence (free below US$1 million of yearly revenue)"
        return (
            f"huggingface.co refused {repository} ({status}): accept {licence} at {page}, "
            "then run `hf auth login` (it lies beside cuelatch) or set HF_TOKEN, "
            "with a token of that account that may read gated models."
        )
    if status == 404:
        return f"There is no folder {repository} and no model at {page}; a private one needs `hf auth login`."
    return f"huggingface.co answered {status} for {repository}; try again later."
