"""The stages of a job, as Beam transforms on PCollections of clips. The work itself is in `stages`."""

from ..core.images.picture import Picture
from ..core.model import Clip, Frame, Objects
from .augment import Augment
from .read import Decode, Keep, Read
from .split import Split
from .window import Window
from .write import Write

__all__ = ["Augment", "Clip", "Decode", "Frame", "Keep", "Objects", "Picture", "Read", "Split", "Window", "Write"]
