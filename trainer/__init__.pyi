from .codes import encode as encode
from .evaluation import evaluate as evaluate
from .recommendations.ranking import recommend as recommend
from .report.page import write_report as write_report
from .training import train as train
