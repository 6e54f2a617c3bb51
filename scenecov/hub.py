"""Pretrained weights from the Hugging Face hub. A cached file is used without asking the hub anything."""

from pathlib import Path

ANSWER_SECONDS = 15

# The commits that the shipped models were trained with.
PINNED = {
    "timm/vit_small_patch14_dinov2.lvd142m": "4610ca143709d58a633b6397a74412c2c3842454",
    "timm/mobilenetv4_conv_small.e2400_r224_in1k": "331fb803779522b685cf942e15f914fb6741c1eb",
    "timm/ViT-B-16-SigLIP2": "eee10eff6dd8cabae2d7f379d4e8cfcd352030aa",
}


def fetch(repository: str, filename: str, revision: str | None = None) -> tuple[Path, str]:
    """A file of a hub repository, and the commit that it is from.

    Without a ``revision``, that is the pinned commit, or else the main branch as it was when first downloaded.
    """
    import huggingface_hub

    revision = revision or PINNED.get(repository, "main")
    path = huggingface_hub.try_to_load_from_cache(repository, filename, revision=revision)
    if not isinstance(path, str):
        # A download keeps asking a silent hub for minutes, so one question with a short limit comes first.
        url = huggingface_hub.hf_hub_url(repository, filename, revision=revision)
        huggingface_hub.get_hf_file_metadata(url, timeout=ANSWER_SECONDS)
        path = huggingface_hub.hf_hub_download(repository, filename, revision=revision)
    snapshot = Path(path).parent  # the cache's layout is snapshots/COMMIT/FILE
    return Path(path), snapshot.name


def cause_of(error: Exception) -> str:
    """Why ``fetch`` failed, for a user."""
    from huggingface_hub import errors

    if isinstance(error, errors.RepositoryNotFoundError):
        return "the hub has no such repository, or it is private or gated. Check the name, or run: hf auth login"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the repository has no such branch, tag or commit."
    if isinstance(error, errors.RemoteEntryNotFoundError):
        return "the repository has no such file at its top level."
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "it is not in the Hugging Face cache, and HF_HUB_OFFLINE is set."
    return f"it is not in the Hugging Face cache, and the download failed ({type(error).__name__}: {str(error)[:200]})."
