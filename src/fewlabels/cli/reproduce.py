"""`fewlabels reproduce`. The work is imported inside each command, so that --help is quick."""

from math import isnan
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(help="Rerun a published experiment.", no_args_is_help=True, rich_markup_mode=None)

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for tables and figures.")]
DEFAULT_OUT = Path("fewlabels-reproduce")


@app.command("venn-abers")
def venn_abers(
    data: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Holds tabular/NAME.csv.gz. Default: OpenML."),
    ] = None,
    out: Out = DEFAULT_OUT,
    splits: Annotated[int, typer.Option(min=1, metavar="N", help="Random splits to average.")] = 10,
) -> None:
    """Table 2 and Figure 5 of Rodriguez et al. (2023).

    Self-learning with hard, soft and credal labels on six data sets, beside the published
    accuracies and the same network without unlabelled rows.
    """
    from fewlabels.cli.outputs import check_outputs, drafts_for
    from fewlabels.cli.terminal import columns, say
    from fewlabels.reproduce.venn_abers import figure_5, run_tables, table_2

    outputs = [out / "table_2.csv", out / "figure_5.png"]
    check_outputs(outputs, [])
    say("Loading the data...")
    results = []
    for curves in run_tables(data, splits):
        say(f"Finished {curves.table.name}.")
        results.append(curves)
    table = table_2(results)
    with drafts_for(outputs) as (table_path, figure_path):
        table.to_csv(table_path, index=False, float_format="%.4f")
        figure_5(results).savefig(figure_path)

    say()
    say(f"Test accuracy over {splits} splits, with the published figures in brackets")
    rows = [["Data", "Labels", "Final", "Its deviation", "Mean over iterations"]]
    for name, method, *figures in table.itertuples(index=False):
        rows.append([name, method, *map(_beside, figures[::2], figures[1::2])])
    columns(rows)
    say()
    say('"supervised" is the same network, with the same labels and steps and no unlabelled rows.')
    say(f"Wrote {outputs[0]} and {outputs[1]}.")


@app.command()
def synthetic(
    out: Out = DEFAULT_OUT,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Of the draw.")] = 0,
) -> None:
    """Figures 3 and 4 of Rodriguez et al. (2023).

    How the decision boundary and the intervals change on two crossed Gaussians.
    """
    from fewlabels.cli.outputs import check_outputs, drafts_for
    from fewlabels.cli.terminal import columns, say
    from fewlabels.reproduce.synthetic import figure_3, figure_4, run_synthetic

    outputs = [out / "figure_3.png", out / "figure_4.png"]
    check_outputs(outputs, [])
    snapshots = run_synthetic(seed)
    with drafts_for(outputs) as (third, fourth):
        figure_3(snapshots).savefig(third)
        figure_4(snapshots[-1]).savefig(fourth)
    rows = [[str(s.iteration), f"{s.accuracy:.3f}", f"{s.width.mean():.3f}"] for s in snapshots]
    columns([["Iteration", "Test accuracy", "Mean interval width"], *rows])
    say(f"Wrote {outputs[0]} and {outputs[1]}.")


def _beside(ours: float, published: float) -> str:
    return f"{ours:.3f}" if isnan(published) else f"{ours:.3f} ({published:.3f})"
