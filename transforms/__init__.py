"""The stages of a job, as Beam transforms on PCollections of clips. The work itself is in `stages`."""

from ..core.images.picture import Picture
from ..core.model import Clip, Frame, Objects
from .augment import Augment
from .classes import Classes
from .filter import Filter
from .read import Decode, Keep, Read
from .resize import Resize, Tile
from .split import Split
from .window import Window
from .write import Write

__all__ = [
    "Augment",
    "Classes",
    "Clip",
    "Decode",
    "Filter",
    "Frame",
    "Keep",
    "Objects",
    "Picture",
    "Read",
    "Resize",
    "Split",
    "Tile",
    "Window",
    "Write",
]
