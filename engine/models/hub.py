"""Files from the Hugging Face hub. What is in the cache is used without asking the network."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read as the library is imported

from huggingface_hub import (
    constants,
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    GatedRepoError,
    HfHubHTTPError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
    RepositoryNotFoundError,
)

from engine.errors import CueLatchError


def cache_folder() -> Path:
    return Path(constants.HF_HUB_CACHE)


def cached(repository: str, name: str, revision: str | None = None) -> Path | None:
    """Asking for any file moves the cache's `main` to the hub's latest commit, so earlier ones count too."""
    snapshots = cache_folder() / f"models--{repository.replace('/', '--')}" / "snapshots"
    try:
        earlier = [] if revision else sorted(snapshots.glob("*"), key=os.path.getmtime, reverse=True)
        for commit in (revision, *(folder.name for folder in earlier)):
            if isinstance(path := try_to_load_from_cache(repository, name, revision=commit), str):
                return Path(path)
    except ValueError as error:
        raise CueLatchError(f"{repository} is neither a folder nor a name on the hub.") from error
    return None


def download(repository: str, name: str, revision: str | None = None) -> Path | None:
    """None if the repository is open to the user and has no such file."""
    with _asking(repository):
        return Path(hf_hub_download(repository, name, revision=revision))
    return None


def offered(repository: str, name: str, revision: str | None = None) -> bool:
    """Whether `download` would give the file, with the same refusals. Nothing is saved."""
    with _asking(repository):
        get_hf_file_metadata(hf_hub_url(repository, name, revision=revision))
        return True
    return False


@contextmanager
def _asking(repository: str) -> Iterator[None]:
    """A file that is not there ends the block quietly."""
    try:
        yield
    except Exception as error:  # the HTTP client's errors share no base, and vary with the hub's version
        cause = error.__cause__ if isinstance(error, LocalEntryNotFoundError) and error.__cause__ else error
        if _status(cause) != 404 or isinstance(cause, RepositoryNotFoundError):
            raise CueLatchError(_explain(repository, cause)) from error


def _status(error: BaseException) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _explain(repository: str, cause: BaseException) -> str:
    page, status = f"https://huggingface.co/{repository}", _status(cause)
    if isinstance(cause, OfflineModeIsEnabled):
        return f"{repository} has not been downloaded yet, and HF_HUB_OFFLINE forbids it; unset that once."
    if isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EACCES, errno.EROFS, errno.ENOTDIR):
        return f"{repository} cannot be saved ({cause}); HF_HOME says where downloads go."
    if status is None:
        return f"{repository} downloads once from huggingface.co, which could not be reached ({cause})."
    if isinstance(cause, GatedRepoError) or status == 403:
        licence = "its licence"
        if repository.startswith("stabilityai/"):
            licence = "the Stability AI Community Licence (free below US$1 million of yearly revenue)"
        return (
            f"huggingface.co refused {repository} ({status}): accept {licence} at {page}, "
            "then run `hf auth login` (it lies beside cuelatch) or set HF_TOKEN, "
            "with a token of that account that may read gated models."
        )
    if isinstance(cause, RepositoryNotFoundError):  # a 401 too, for someone who is not logged in
        return f"There is no folder {repository} and no model at {page}; a private one needs `hf auth login`."
    if status == 401:
        return f"huggingface.co refused your token for {repository}; run `hf auth login`, or mend HF_TOKEN."
    return f"huggingface.co answered {status} for {repository}; try again later."
