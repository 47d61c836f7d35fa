"""Cut a drawn figure into its panels, which a phone then shows one below the other.

The cuts are saved in the figure's PNG, so the report holds each image once and draws nothing again.
"""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.transforms import Bbox

KEY = "vlmcal-layout"  # in the PNG's text
FORMAT_VERSION = 1
PAD = 3  # pixels
# A piece of the image, in pixels: its left, top, width and height, then its place in its tile.
Piece = tuple[int, int, int, int, int, int]
Tile = list[Piece]


def layout_of(figure: "Figure") -> dict[str, Any]:
    """The tiles of a figure that has been laid out at the resolution at which it is saved."""
    images = (image.get_array() for axes in figure.axes for image in axes.images)
    has_photo = any(pixels is not None and pixels.ndim == 3 for pixels in images)
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    by_row = groupby(panels, lambda axes: round(axes.get_position(original=True).y0, 3))
    rows = [list(row) for _, row in by_row]
    tiles = list(_tiles(figure, rows)) if any(len(row) > 1 for row in rows) else []
    return {"format_version": FORMAT_VERSION, "has_photo": has_photo, "tiles": tiles}


def _tiles(figure: "Figure", rows: list[list["Axes"]]) -> Iterator[Tile]:
    side = [text for text in figure.texts if text.get_rotation() == 90]
    for text in figure.texts:
        if text not in side:
            yield _whole(figure, text.get_window_extent())
    for legend in figure.legends:  # first, since the last panel may lie many screens down
        for text in legend.texts:
            box = text.get_window_extent()
            reach = (legend.handlelength + legend.handletextpad) * float(text.get_fontsize())
            yield [_piece(figure, box.x0 - reach * figure.dpi / 72, box.y0, box.x1, box.y1)]
    for row in rows:
        for column, axes in enumerate(row):
            foot = rows[-1][column] if column < len(rows[-1]) else axes
            tile = _panel(figure, axes, row[0], foot)
            yield _beside(_whole(figure, side[0].get_window_extent())[0], tile) if side else tile
    for axes in figure.axes:
        if axes.get_label() == "<colorbar>":
            yield _whole(figure, _extent(axes))


def _panel(figure: "Figure", axes: "Axes", first: "Axes", foot: "Axes") -> Tile:
    """A panel that shares an axis borrows the labels of its row's first or its column's last."""
    box, tile = _extent(axes), []
    left = 0
    if axes.axison and not axes.get_yticklabels() and axes is not first:
        names = first.yaxis.get_tightbbox()
        if names is not None:
            # The labels end before the first panel's frame, and above its lowest tick label.
            low = max(box.y0, names.y0)
            strip = _piece(figure, names.x0, low, first.bbox.x0 - 2 * PAD, names.y1)
            tile.append((*strip[:4], 0, round(box.y1 - names.y1)))
            left = strip[2]
    body = _piece(figure, box.x0, box.y0, box.x1, box.y1)
    tile.append((*body[:4], left, 0))
    numbers = foot.xaxis.get_tightbbox()
    if axes.axison and not axes.get_xticklabels() and foot is not axes and numbers is not None:
        strip = _piece(figure, numbers.x0, numbers.y0, numbers.x1, foot.bbox.y0 - 2 * PAD)
        tile.append((*strip[:4], left + round(numbers.x0 - box.x0), body[3]))
    return _from_origin(tile)


def _beside(label: Piece, tile: Tile) -> Tile:
    """The tile with the label of the whole figure's y axis at its left."""
    height = max(piece[5] + piece[3] for piece in tile)
    moved: Tile = [(*piece[:4], piece[4] + label[2] + PAD, piece[5]) for piece in tile]
    return _from_origin([(*label[:4], 0, (height - label[3]) // 2), *moved])


def _from_origin(tile: Tile) -> Tile:
    left, top = min(piece[4] for piece in tile), min(piece[5] for piece in tile)
    return [(*piece[:4], piece[4] - left, piece[5] - top) for piece in tile]


def _extent(axes: "Axes") -> "Bbox":
    return axes.get_tightbbox() or axes.bbox


def _whole(figure: "Figure", box: "Bbox") -> Tile:
    return [_piece(figure, box.x0, box.y0, box.x1, box.y1)]


def _piece(figure: "Figure", left: float, bottom: float, right: float, top: float) -> Piece:
    """Matplotlib counts up from the bottom, and an image down from the top."""
    x, y = round(left) - PAD, round(figure.bbox.height - top) - PAD
    return x, y, round(right - left) + 2 * PAD, round(top - bottom) + 2 * PAD, 0, 0
