"""``data=folder``: one folder of photos per category, and no region labels."""

from scenecov.data.dataset import Dataset, Sample
from scenecov.data.locations import existing_folder, photos_by_name
from scenecov.data.photo_lists import first_folders
from scenecov.errors import InputError, listing


def folder(root: str | None, groups: str | None = None, test_list: str | None = None, name: str = "folder") -> Dataset:
    """The photos in ``root/CATEGORY/``, or in ``root/train/CATEGORY/`` and ``root/test/CATEGORY/``, at any depth."""
    home = existing_folder(root, "data.root")
    photos = photos_by_name(home)
    categorised = first_folders(list(photos))
    if not categorised:
        raise InputError(f"data.root: {home} should hold one folder of photos for each category.")
    samples = [Sample(photo, photos[photo], category=category) for photo, category in categorised.items()]
    loose = [photo for photo in photos if photo not in categorised]
    notices = [f"Photos outside the category folders are left out: {listing(loose)}."] if loose else []
    return Dataset(name, samples, notices=notices).annotate(home, None, groups, test_list)
