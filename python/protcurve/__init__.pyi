from .errors import DeviceError as DeviceError
from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .io.example import example as example
from .io.protein import Protein as Protein
from .io.reading import read as read

__version__: str
