from .atlas.errors import AtlaspressError as AtlaspressError
from .atlas.errors import InputError as InputError
