from .evaluation import evaluate as evaluate
from .latent_codes import encode as encode
from .pipeline import train as train
from .recommendations.ranking import recommend as recommend
from .report.page import write_report as write_report
