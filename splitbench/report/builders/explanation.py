"""The report of ``splitbench fit``."""

from scipy.special import ndtr

from splitbench.formulas.export import TOLERANCE, Accuracy
from splitbench.phrases import counted
from splitbench.report.builders import learned
from splitbench.report.render import numbers
from splitbench.report.render.document import Document, Notes, Paragraph, Section
from splitbench.studies.explanation import Explanation, StandIn

_INPUTS = {
    "relative": " It takes relative effects: each estimate and error over the metric's mean.",
    "standardized": " It takes the metric's own unit. The figures below are in standard errors.",
}
_OWN_UNIT = (
    " It takes estimates in that table's unit: from arms, differences and not relative lifts."
)


def document(result: Explanation) -> Document:
    source = result.fitted_on
    fitted = {result.methodology: result.learned} if result.learned else {}
    place = ", ".join(filter(None, (source.corpus, source.metric and f"metric {source.metric}")))
    about = f"Fitted on {counted(source.tests, 'test')} of {place}."
    if source.reading.get("pool_metrics") and source.reading.get("lower_is_better") not in (
        None,
        True,
    ):
        about += " Where lower is better, turn the estimate's sign on the way in and out."
    learnt = [learned.table(fitted, result.confidence_level), learned.response(fitted)]
    simpler = [Paragraph(_stand_in(result.stand_in))] if result.stand_in else []
    return Document(
        f"Model: {result.methodology}",
        [
            Notes(result.concerns, "Concerns", "warning"),
            Section("What was learned", learnt),
            Section("If your platform cannot run it", simpler),
        ],
        subtitle=about + _INPUTS.get(source.reading.get("scale", ""), _OWN_UNIT),
        finding=accuracy(result.accuracy),
        tone="warning" if result.accuracy.largest_error > TOLERANCE else None,
    )


def accuracy(found: Accuracy) -> str:
    least, most = (numbers.number(end, digits=2) for end in found.std_errors)
    error = numbers.number(found.largest_error, digits=2)
    how = "are the methodology's own arithmetic" if found.method == "traced" else "approximate it"
    text = (
        f"The model file and its SQL {how}. Their largest error is {error} standard errors, "
        f"measured for z within ±{found.largest_z:,g} and standard errors from {least} to {most}."
    )
    if found.largest_error > TOLERANCE:
        text += f" That is above the {TOLERANCE} aimed for: check them before you rely on them."
    return text


def _stand_in(simple: StandIn) -> str:
    if (z := simple.parameters.get("z")) is not None:
        setting = f"z > {z:+.2f}, which launches {learned.significance(z, 2 * ndtr(-abs(z)))}"
        if simple.comparison is None:
            return f"It is itself a threshold, {setting} (two-sided)."
        text = f"The best threshold is {setting} (two-sided)."
    else:
        mean, deviation = map(numbers.number, simple.parameters.values())
        text = f"The best normal prior has mean {mean} and standard deviation {deviation}."
    if simple.kept is None:
        text += f" The model itself shows no gain over “{simple.baseline}” to keep."
    else:
        kept = "all" if simple.kept >= 1 else numbers.percent(simple.kept)
        kept = "none" if simple.kept <= 0 else kept
        text += f" It keeps {kept} of the model's gain over “{simple.baseline}”."
    assert simple.comparison is not None
    gap = numbers.interval(simple.comparison.difference)
    return f"{text} Its {simple.performance} differs from the model's by {gap}."
