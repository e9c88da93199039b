from .adjudication.api import ReviewResult as ReviewResult
from .adjudication.api import review as review
from .core.errors import OctgaugeError as OctgaugeError
from .core.geometry import Spacing as Spacing
from .core.quality import Verdict as Verdict
from .evaluation.api import evaluate as evaluate
from .evaluation.grades import GradeEvaluation as GradeEvaluation
from .evaluation.layers import LayerEvaluation as LayerEvaluation
from .longitudinal.api import VisitComparison as VisitComparison
from .longitudinal.api import compare_visits as compare_visits
from .pipeline.api import check as check
from .pipeline.demo import demo as demo
from .pipeline.result import CheckResult as CheckResult
from .robustness import CrashtestResult as CrashtestResult
from .robustness import crashtest as crashtest
from .simulation.degrade import Degraded as Degraded
from .simulation.degrade import degrade as degrade
from .training.api import train as train

__version__: str
