"""The region SVM beside LIBSVM, on real regions: python benchmarks/regions.py SIFTFLOW"""

import sys
import time

import torch
from held_out import print_markdown
from hydra.utils import instantiate
from omegaconf import OmegaConf

from scenecov.concepts import SVMClassifier
from scenecov.concepts.regions import pure_regions
from scenecov.data import Views
from scenecov.data.locations import cache_folder
from scenecov.experiments.feature_store import FeatureStore
from scenecov.experiments.launch import CONF
from scenecov.experiments.photo_set import PhotoSet
from scenecov.features import HSIEdgeHistogram
from scenecov.timing import tables
from scenecov.timing.classifier_cases import svm_cases
from scenecov.timing.measure import measure

if __name__ == "__main__":
    dataset = instantiate(OmegaConf.load(CONF / "data" / "siftflow_natural.yaml"), root=sys.argv[1], _convert_="all")
    photos, cpu = PhotoSet(dataset, (256, 256), Views(), cache_folder()), torch.device("cpu")
    features, held = (
        FeatureStore(photos, cpu).gather(HSIEdgeHistogram(), torch.arange(len(photos))),
        photos.split(10, 0) == 0,
    )
    (regions, concepts, _), (tested, truth, _) = (
        pure_regions(features[some], photos.labels()[some]) for some in (~held, held)
    )
    chosen = torch.randperm(len(regions), generator=torch.Generator().manual_seed(0))[:30_000]
    cases = svm_cases(regions[chosen], concepts[chosen], tested, truth)
    print_markdown(
        *tables.table({"machine": {}, "rows": [{"row": "region_svm"} | measure(case, cpu, 3, 0) for case in cases]})
    )
    started = time.perf_counter()
    found = SVMClassifier(7).fit_regions(regions, concepts)(tested[:, :, None, None]).argmax(1).flatten()
    print(
        f"All {len(regions):,} regions: {time.perf_counter() - started:.1f} s, accuracy "
        f"{(found == truth).float().mean():.3f}"
    )
