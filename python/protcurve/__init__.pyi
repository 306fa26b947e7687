from .errors import DeviceError as DeviceError
from .errors import InputError as InputError
from .io.protein import Protein as Protein

__version__: str
