"""The models that a detector weighs against each other. A new one is a module here, and a line in `MEMBERS`."""

from rarefind.detection.members.discriminant import Discriminant
from rarefind.detection.members.ellipsoids import Ellipsoids
from rarefind.detection.members.forest import Forest
from rarefind.detection.members.protocol import Member
from rarefind.detection.members.surface import Surface
from rarefind.detection.members.trend import Trend

# In the order of fitting. The forest leads: the others learn from it which rows and features matter.
MEMBERS: tuple[type[Member], ...] = (
    Forest,
    Discriminant,
    Trend,
    Ellipsoids,
    Surface,
)
