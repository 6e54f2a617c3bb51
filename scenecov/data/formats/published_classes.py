"""The classes of public sets whose archives bring no label map, in the order of their masks' values."""

from dataclasses import replace

from scenecov.data.formats.labelmap import LabelMap, labelmap_of
from scenecov.data.formats.labelmap_lines import Entry

VOC = (
    "background aeroplane bicycle bird boat bottle bus car cat chair cow diningtable dog horse motorbike person "
    "pottedplant sheep sofa train tvmonitor"
).split()
# The values 0 to 6, such as the car's own bonnet, are of Cityscapes' category "void".
CITYSCAPES = ["void"] * 7 + (
    "road, sidewalk, parking, rail track, building, wall, fence, guard rail, bridge, tunnel, pole, polegroup, "
    "traffic light, traffic sign, vegetation, terrain, sky, person, rider, car, truck, bus, caravan, trailer, train, "
    "motorcycle, bicycle"
).split(", ")


def voc_classes() -> LabelMap:
    source = "of Pascal VOC"
    entries = [Entry(source, name, [value, *_voc_color(value)]) for value, name in enumerate(VOC)]
    return replace(labelmap_of(entries, source), built_in=True)


def _voc_color(value: int) -> list[int]:
    """The value's bits are dealt to red, green and blue in turn, and fill each from its highest bit down."""
    color = [0, 0, 0]
    for bit in range(8):
        if value >> bit & 1:
            color[bit % 3] |= 128 >> (bit // 3)
    return color


def cityscapes_classes() -> LabelMap:
    source = "of Cityscapes"
    entries = [Entry(source, name, [value]) for value, name in enumerate(CITYSCAPES)]
    return replace(labelmap_of(entries, source), built_in=True)
