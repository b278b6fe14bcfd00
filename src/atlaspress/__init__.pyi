from .atlas.errors import AtlaspressError as AtlaspressError
from .atlas.errors import InputError as InputError
from .checking import check as check
from .conversion.build import build as build
from .demonstration import demo as demo
