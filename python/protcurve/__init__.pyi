from .embedding.embed import embed as embed
from .embedding.embed import model_info as model_info
from .embedding.layer import Embeddings as Embeddings
from .embedding.layer import Layer as Layer
from .embedding.model import ModelInfo as ModelInfo
from .embedding.models.custom import ProteinModel as ProteinModel
from .errors import DeviceError as DeviceError
from .errors import InputError as InputError
from .errors import InputWarning as InputWarning
from .io.example import example as example
from .io.protein import Protein as Protein
from .io.reading import read as read

__version__: str
