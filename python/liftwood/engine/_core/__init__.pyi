"""The Rust engine. It is one module; its stubs are split as its bindings are."""

from liftwood.engine._core.allocate import *
from liftwood.engine._core.bins import *
from liftwood.engine._core.embed import *
from liftwood.engine._core.learning import *
from liftwood.engine._core.matching import *
from liftwood.engine._core.ranking import *
from liftwood.engine._core.score import *
from liftwood.engine._core.shap import *
from liftwood.engine._core.trees import *
from liftwood.engine._core.uplift import *
from liftwood.engine._core.whatif import *

__version__: str
