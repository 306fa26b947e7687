from .errors import DeviceError as DeviceError
from .errors import InputError as InputError

__version__: str
