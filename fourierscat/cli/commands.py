"""Each command: it calls a job, and prints what came of it.

A command imports only what it needs: scikit-learn alone takes longer than a short `extract`.
"""

import json
import warnings
from argparse import Namespace
from typing import Any

from fourierscat.cli.options import (
    claim_outputs,
    detection_arguments,
    log_arguments,
    model_changes,
    preset_changes,
    reading_arguments,
    refuse_model_changes,
    running_arguments,
    scattering_arguments,
    settle_computing,
)
from fourierscat.cli.summaries import print_summary
from fourierscat.core.errors import DataWarning
from fourierscat.core.wording import aligned, counted
from fourierscat.fourier.parameters import Parameters, as_tuple
from fourierscat.io.files import atomic_write, check_output
from fourierscat.io.outputs import Output
from fourierscat.presets import preset


def run(options: Namespace) -> int:
    settle_computing(options)
    return _COMMANDS[options.command](options) or 0


def _demo(options: Namespace) -> None:
    from fourierscat.jobs.demo import SONGS, demo

    print(
        f"Synthesising {', '.join(SONGS)} in noise, and training a forest on their features...",
        flush=True,
    )
    result = demo(options.output, options.jobs, options.overwrite)
    print(f"Held-out accuracy: {result.scores['accuracy']:.1%} on {len(result.y)} clips")
    print(f"Wrote {options.output}")


def _extract(options: Namespace) -> int:
    from fourierscat.jobs.extract import extract

    parameters: Any = Parameters(**scattering_arguments(options))
    if options.preset is not None:
        from fourierscat.jobs.models import put_on_device

        parameters = preset(options.preset).set_params(**preset_changes(options))
        put_on_device(parameters.features, options.device)
    arguments = {"window": options.window, "hop": options.hop} | running_arguments(options)
    summary = extract(options.inputs, options.output, parameters, **arguments)
    if (
        options.preset is None
        and parameters.sample_rate is None
        and summary.n_files
        and options.ranks.is_leader
    ):
        print(f"Sample rate: {summary.sample_rate:.0f} Hz, chosen to hold every file")
    return print_summary(summary, options)


def _describe(options: Namespace) -> None:
    from fourierscat.jobs.describe import describe_model, describe_parameters

    if options.model is None:
        parameters = Parameters(**scattering_arguments(options))
        print(describe_parameters(parameters, options.duration, options.bands))
    else:
        from fourierscat.jobs.models import load_model

        print(describe_model(load_model(options.model), options.top))


def _plot(options: Namespace) -> None:
    from fourierscat.fourier.transformer import FourierScattering
    from fourierscat.jobs.picture import picture, read_excerpt
    from fourierscat.plots.figures import check_picture_path, save_figure

    check_picture_path(options.output)
    output = claim_outputs(options, "output")["output"]
    clip = options.input and read_excerpt(options.input, options.start, options.duration)
    title = (options.input or "") + (f", from {options.start:g} s" if options.start else "")
    scattering = FourierScattering(**scattering_arguments(options))
    figure = picture(scattering, clip, as_tuple(options.panels), title)
    with output.replacing():
        save_figure(figure, options.output)
    print(f"Wrote {options.output}")


def _train(options: Namespace) -> None:
    from fourierscat.jobs.train import train, training_cases
    from fourierscat.learn.model_file import save

    def write() -> None:
        with outputs["output"].replacing():
            save(model, options.output)

    ranks = options.ranks
    outputs = ranks.on_leader(lambda: claim_outputs(options, "output"))
    own_outputs = outputs if ranks.is_leader else {}
    data, preset_name, model = ranks.on_every_rank(lambda: _data_and_model(options, own_outputs))
    model = train(data, model, ranks)
    ranks.on_leader(write)
    if ranks.is_leader:
        data = data.as_learned_by(model.predictor_.detector is not None)
        unit = "recordings" if data.marks else "cases"
        n_cases = len(training_cases(data).labels)
        task = (
            "for a regression"
            if data.is_regression
            else f"of {counted(len(model.predictor_.classes), 'class')}"
        )
        print(
            f"Wrote {options.output}: the {preset_name} preset, trained on {n_cases:,} {unit} "
            f"{task}, with {len(model.feature_importances_):,} "
            "features" + ("; the test split was left out" if n_cases < len(data.labels) else "")
        )


def _evaluate(options: Namespace) -> None:
    from fourierscat.jobs.evaluate import cross_validate, score_model
    from fourierscat.jobs.models import load_model, reading_for
    from fourierscat.jobs.reports.rows import as_text, what_was_scored
    from fourierscat.jobs.splits import make_folds
    from fourierscat.learn.settings import can_detect

    outputs = claim_outputs(options, "json", "report")
    if path := options.model or options.leading_model:
        refuse_model_changes(options)
        model = load_model(path, options.jobs, options.device)
        data = _read_data(options, outputs, **reading_for(model))
        result = score_model(data, model)
        title = f"{path} on {options.data}"
    else:
        data, preset_name, model = _data_and_model(options, outputs)
        folds = make_folds(data.as_learned_by(can_detect(model)), options.folds)
        result = cross_validate(data, model, folds)
        title = f"The {preset_name} preset on {options.data}"
    if options.json:
        _write_json(outputs["json"], result.to_json() | {"data": data.summary(in_full=True)})
    if options.report:
        from fourierscat.jobs.reports.page import write_report

        with outputs["report"].replacing():
            write_report(result, options.report, title, data.summary(options.verbose))
    print(f"{title}: {what_was_scored(result)}", *result.notes, sep="\n")
    print("", as_text(result), sep="\n")


def _predict(options: Namespace) -> int:
    from fourierscat.jobs.detect import detect
    from fourierscat.jobs.models import is_for_series, load_model
    from fourierscat.jobs.predict import predict

    detection = detection_arguments(options)
    model = options.ranks.on_every_rank(
        lambda: load_model(options.model, options.jobs, options.device)
    )
    options.ranks.on_leader(lambda: check_output(options.output, [options.model]))
    running = running_arguments(options)
    if detection is None:
        choices = {"top": options.top, "interpolate": options.interpolate}
        summary = predict(model, options.inputs, options.output, **choices, **running)
    elif is_for_series(model, options.inputs):
        from fourierscat.jobs.states import find_states

        choices = log_arguments(detection) | {"interpolate": options.interpolate}
        summary = find_states(model, options.inputs, options.output, **choices, **running)
    else:
        summary = detect(model, options.inputs, options.output, **detection, **running)
    return print_summary(summary, options)


def _search(options: Namespace) -> int:
    from fourierscat.fourier.calls import CallScattering
    from fourierscat.jobs.search import search

    features = CallScattering(n_jobs=options.jobs, device=options.device)
    features.set_band(options.fmin, options.fmax, None)
    choices = {
        "span": (options.start, options.end),
        "top": options.top,
        "clips": options.clips,
        "features": features,
    }
    summary = search(
        options.example, options.inputs, options.output, **choices, **running_arguments(options)
    )
    return print_summary(summary, options)


def _export(options: Namespace) -> None:
    from fourierscat.jobs.export import export
    from fourierscat.jobs.models import load_model

    check_output(options.output, [options.model])
    model = load_model(options.model)
    print(export(model, options.output, max_steps=options.max_steps, overwrite=options.overwrite))


def _compare(options: Namespace) -> None:
    from fourierscat.plots.figures import check_picture_path

    if options.output is None:
        options.output = f"fourierscat-{'stability' if options.stability else 'compare'}.png"
    check_picture_path(options.output)
    outputs = claim_outputs(options, "output", "json")
    data = _read_data(options, outputs)
    (_compare_stability if options.stability else _compare_scores)(options, data, outputs)


def _compare_scores(options: Namespace, data: Any, outputs: dict[str, Output]) -> None:
    from fourierscat.jobs.compare import compare, comparison_figure, standard_variants
    from fourierscat.jobs.reports.rows import comparison_rows
    from fourierscat.jobs.splits import make_folds
    from fourierscat.plots.figures import save_figure

    folds = make_folds(data, options.folds)
    print(
        f"Comparing on {len(data.labels):,} cases, by {folds.method}",
        *folds.notes,
        sep="\n",
        flush=True,
    )
    rows = compare(data, standard_variants(device=options.device), folds=folds, n_jobs=options.jobs)
    if options.json:
        _write_json(outputs["json"], [row.to_json() for row in rows])
    with outputs["output"].replacing():
        save_figure(comparison_figure(rows), options.output)
    print("", aligned(comparison_rows(rows)), "", f"Wrote {options.output}", sep="\n")


def _compare_stability(options: Namespace, data: Any, outputs: dict[str, Output]) -> None:
    from fourierscat.jobs.reports.rows import STABILITY_KEY, stability_rows
    from fourierscat.jobs.stability.measure import stability
    from fourierscat.plots.figures import save_figure

    result = stability(
        data, n_jobs=options.jobs, device=options.device, progress=True, verbose=options.verbose
    )
    if options.json:
        _write_json(outputs["json"], result.to_json())
    with outputs["output"].replacing():
        save_figure(result.figure(), options.output)
    print(*result.notes, "", STABILITY_KEY, sep="\n")
    print("", aligned(stability_rows(result)), "", f"Wrote {options.output}", sep="\n")


def _read_data(options: Namespace, outputs: dict[str, Output], **settings: Any) -> Any:
    """Read DATA, and say what it was."""
    from fourierscat.jobs.labelled import load_labelled

    paths = [options.data, *getattr(options, "more", ())]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the summary says the same
        given = {name: value for name, value in reading_arguments(options).items() if value}
        data = load_labelled(*paths, **settings | given)
    for output in outputs.values():
        output.check_apart_from(data.files)
    if options.ranks.is_leader:
        lines = data.summary(options.verbose)
        if lines != data.summary(in_full=True):
            lines.append("--verbose gives these lists in full")
        print(f"Read {' and '.join(paths)}", *lines, sep="\n  ", end="\n\n", flush=True)
    return data


def _data_and_model(options: Namespace, outputs: dict[str, Output]) -> tuple[Any, str, Any]:
    """Return DATA, the name of the preset, and the unfitted model."""
    from fourierscat.jobs.train import model_for, reading_to_train

    changes = model_changes(options)
    reading = reading_to_train(options.preset, changes) | {"regression": options.regression}
    data = _read_data(options, outputs, **reading)
    return data, *model_for(data, options.preset, changes, options.device)


def _write_json(output: Output, content: Any) -> None:
    with output.replacing(), atomic_write(output.path) as file:
        file.write(json.dumps(content, indent=1).encode())


_COMMANDS: dict[str, Any] = {
    "demo": _demo,
    "extract": _extract,
    "describe": _describe,
    "plot": _plot,
    "train": _train,
    "evaluate": _evaluate,
    "predict": _predict,
    "search": _search,
    "export": _export,
    "compare": _compare,
}
