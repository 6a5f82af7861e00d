"""A watched model's metrics, for a terminal."""

from rich import box
from rich.table import Column, Table

from osdre.schemas.drift import Performance
from osdre.schemas.verdicts import p_value_figure


def performance_table(metrics: dict[str, Performance]) -> Table:
    labelled = max(each.labelled_rows for each in metrics.values())
    heads = ["Reference", "Estimate", "90% interval"]
    heads += ["Realised", "Concept", "p"] * bool(labelled)
    caption = f"On {labelled:,} labels. Concept is what their columns do not explain."
    columns = (Column(head, justify="right") for head in heads)
    table = Table("Metric", *columns, box=box.SIMPLE_HEAD, pad_edge=False, padding=(0, 0, 0, 1))
    table.caption, table.caption_justify = caption * bool(labelled), "left"
    for name, each in metrics.items():
        interval = " to ".join(map(figure, each.interval or ()))
        cells = [figure(each.reference), figure(each.estimate), interval, figure(each.realised)]
        if each.concept_change is not None and each.concept_p_value is not None:
            cells += [f"{each.concept_change:+.2g}", p_value_figure(each.concept_p_value)]
        table.add_row(name, *cells[: len(heads)])
    return table


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}" if value <= 1 else f"{value:,.4g}"
