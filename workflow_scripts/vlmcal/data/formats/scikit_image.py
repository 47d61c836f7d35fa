"""A table whose images are the sample photographs installed with scikit-image."""

from importlib.util import find_spec
from pathlib import Path

from vlmcal import registry
from vlmcal.data.formats.table import Table
from vlmcal.errors import InputError


@registry.format("scikit_image")
class ScikitImage(Table):
    credit = "The sample photographs of scikit-image, whose documentation credits each"

    def image_folder(self, path: Path) -> Path:
        package = find_spec("skimage")
        if package is None or package.origin is None:
            raise InputError(f"{path}: its photographs are missing. Run: pip install scikit-image")
        return Path(package.origin).parent / "data"
