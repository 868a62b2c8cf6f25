"""A client of gradserve: graphs, served models, their derivatives and explanations.

Importing it does not import PyTorch. That happens once a tensor or a module is passed in.
"""

from .client import Client
from .errors import Error, Unreachable
from .explanation import Explanation
from .model import Model
from .objective import Objective
from .request import Result
from .tensors import Picture, Spec

__all__ = ["Client", "Error", "Explanation", "Model", "Objective", "Picture", "Result", "Spec",
           "Unreachable"]
