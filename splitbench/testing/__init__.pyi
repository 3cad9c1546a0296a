from .cases import parametrize_with_checks as parametrize_with_checks
from .verification import Verification as Verification
from .verification import verify as verify
