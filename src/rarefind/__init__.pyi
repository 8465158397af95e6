# The public names. `X as X` tells a type checker that the name is exported.
from .compute.blocks import resources as resources
from .detection.detector import RareDetector as RareDetector
from .detection.detector import load as load
from .detection.streams import score_file as score_file
from .discovery.loop import Discovery as Discovery
from .discovery.simulate import simulate as simulate
from .discovery.strategies.interleave import Interleave as Interleave
from .discovery.strategies.nndm import NNDM as NNDM
from .ellipsoids.ball import MinimumEnclosingBall as MinimumEnclosingBall
from .ellipsoids.classifier import ME2Classifier as ME2Classifier
from .ellipsoids.ellipsoid import max_excluding_ellipsoid as max_excluding_ellipsoid
from .errors import InputError as InputError
from .facade import Project as Project
from .payments import make_payments as make_payments
from .reading.table import read_table as read_table
from .seder.estimator import SEDER as SEDER

__version__: str
