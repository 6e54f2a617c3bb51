"""``data=folder``: one folder of photos per category, and no region labels."""

from scenecov.data.dataset import Dataset, Sample
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.errors import InputError, listing


def folder(root: str | None, groups: str | None = None, test_list: str | None = None, name: str = "folder") -> Dataset:
    """The photos in ``root/CATEGORY/``, at any depth."""
    home = existing_folder(root, "data.root")
    photos = photos_by_name(home)
    loose = [photo for photo in photos if "/" not in photo]
    if len(loose) == len(photos):
        raise InputError(f"data.root: {home} should hold one folder of photos for each category.")
    samples = [Sample(photo, path) for photo, path in photos.items() if "/" in photo]
    notices = [f"Photos outside the category folders are left out: {listing(loose)}."] if loose else []
    return Dataset(name, samples, notices=notices).annotate(home, "folder", groups, test_list)
