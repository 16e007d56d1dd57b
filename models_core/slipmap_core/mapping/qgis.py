"""QGIS styles. QGIS applies NAME.qml by itself when it opens NAME.tif."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from slipmap_core.mapping.legends import Legend


def write_style(path: Path, legend: Legend) -> None:
    """Write the style that draws band 1 as the legend does."""
    style = Element("qgis", version="3.28", styleCategories="Symbology")
    renderer = SubElement(SubElement(style, "pipe"), "rasterrenderer", band="1", opacity="1")
    if legend.continuous:
        low, high = str(legend.swatches[0].value), str(legend.swatches[-1].value)
        renderer.attrib |= {"classificationMin": low, "classificationMax": high}
        renderer.set("type", "singlebandpseudocolor")
        shader = SubElement(renderer, "rastershader")
        colours = SubElement(shader, "colorrampshader", colorRampType="INTERPOLATED", clip="0")
        colours.attrib |= {"minimumValue": low, "maximumValue": high}
    else:
        renderer.set("type", "paletted")
        colours = SubElement(renderer, "colorPalette")
    for swatch in legend.swatches:
        entry = SubElement(colours, "item" if legend.continuous else "paletteEntry", alpha="255")
        entry.attrib |= {"value": f"{swatch.value:.9g}", "color": swatch.colour}
        entry.set("label", f"{swatch.label} ({swatch.detail})" if swatch.detail else swatch.label)
    indent(style)
    ElementTree(style).write(path, encoding="utf-8")
