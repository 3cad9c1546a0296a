from .views import Days as Days
from .views import Outcomes as Outcomes
from .views import Panel as Panel
from .views import Schedule as Schedule
from .views import Uplift as Uplift
from .views import daily_mean as daily_mean
