from .detection.alert import Alert as Alert
from .detection.detector import Detector as Detector
from .errors import UserError as UserError
from .model.folder import load as load
from .settings.detection import DetectionSettings as DetectionSettings
