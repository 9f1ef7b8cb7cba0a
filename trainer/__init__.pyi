from .evaluation import evaluate as evaluate
from .latent_codes import encode as encode
from .recommendations.ranking import recommend as recommend
from .report.page import write_report as write_report
from .training import train as train
