"""From parsed arguments to jobs, and from their results to the terminal.

Each command imports only what it needs: scikit-learn alone takes longer than a short `extract`.
"""

import json
import math
import os
import sys
import warnings
from argparse import Namespace
from dataclasses import fields
from typing import Any

from fourierscat.core import mpi
from fourierscat.core.errors import DataWarning, InputError, check_integer, check_positive
from fourierscat.core.launchers import launched_copies
from fourierscat.core.threads import count_threads
from fourierscat.fourier.parameters import Parameters, as_tuple
from fourierscat.io.files import atomic_write, check_output
from fourierscat.io.outputs import Output

_MOST_PROBLEMS_SHOWN = 20
_DETECTION_OPTIONS = ("window", "hop", "threshold", "background", "steady", "format")
_BAND_OPTIONS = ("fmin", "fmax", "sample_rate")
_MODEL_OPTIONS = (
    "preset",
    "classifier",
    "selector",
    "n_features",
    "seed",
    "window",
    "hop",
    *_BAND_OPTIONS,
)
_READING_OPTIONS = ("layout", "label_column", "group_column", "channels", "interpolate")
_WHOLE_NUMBERS = {
    "seed": (0, 2**32 - 1),
    "folds": (2, math.inf),
    "n_features": (1, math.inf),
    "top": (1, math.inf),
}


def run(options: Namespace) -> int:
    if getattr(options, "mpi", False):
        options.comm = mpi.world()
    _check_copies(options)
    _check_numbers(options)
    if getattr(options, "jobs", None) is None:
        options.jobs = options.comm.count_cores()
    options.jobs = count_threads(options.jobs)
    return _COMMANDS[options.command](options) or 0


def _check_copies(options: Namespace) -> None:
    writes = any(getattr(options, name, None) for name in ("output", "json", "report"))
    is_alone = options.comm.size == 1
    if writes and is_alone and (copies := launched_copies()) > 1:
        way_out = "add --mpi" if hasattr(options, "mpi") else "start only one"
        if getattr(options, "mpi", False):
            way_out = "mpi4py was built for another MPI than this mpiexec or srun"
        raise InputError(f"{copies} copies were started, and would overwrite each other: {way_out}")


def _check_numbers(options: Namespace) -> None:
    """These are used only once the data is read, which may take a long time."""
    for name, (low, high) in _WHOLE_NUMBERS.items():
        if (value := getattr(options, name, None)) is not None:
            check_integer(f"--{name.replace('_', '-')}", value, low, high)
    for name in "window", "hop", "fmax", "sample_rate":
        if (value := getattr(options, name, None)) not in (None, "none"):
            check_positive(f"--{name.replace('_', '-')}", value)


def _parameters(options: Namespace) -> dict[str, Any]:
    given = {f.name: getattr(options, f.name) for f in fields(Parameters) if f.name in options}
    if given.get("normalize") == "none":
        given["normalize"] = None
    if "invariants" in given:
        given["invariants"] = as_tuple(given["invariants"])
    return given | {"n_jobs": options.jobs}


def _summarize(summary: Any, options: Namespace) -> int:
    from fourierscat.jobs.runner.batch import problems_path

    if options.comm.is_leader:
        for line in summary.notes.lines(options.verbose):
            print(line)
        problems = [f"error: {message}" for message in summary.failures.values()]
        problems += [f"warning: {message}" for message in summary.damaged.values()]
        problems += [f"warning: {message}" for message in summary.doubtful.values()]
        for problem in problems[:_MOST_PROBLEMS_SHOWN]:
            print(problem, file=sys.stderr)
        if problems:
            print(
                f"{len(summary.failures)} failed and {len(summary.damaged)} damaged"
                + f", and {len(summary.doubtful)} in doubt" * bool(summary.doubtful)
                + f"; all are listed in {problems_path(options.output)}",
                file=sys.stderr,
            )
        line = f"Wrote {options.output}: {summary.n_files:,} file{'s' * (summary.n_files != 1)}"
        if summary.audio_seconds:
            line += f", {summary.audio_seconds / 3600:.3g} hours"
        line += f", in {summary.wall_seconds:.1f} s"
        if summary.computed_seconds:
            line += f" ({summary.computed_seconds / summary.wall_seconds:,.0f}x real time)"
        if summary.n_resumed:
            line += f"; {summary.n_resumed:,} were already done"
        print(
            line
            if summary.n_files
            else f"No file could be read, so {options.output} was not written"
        )
    if not summary.n_files:
        return 2
    return 1 if summary.failures else 0


def _write_json(output: Output, content: Any) -> None:
    with output.replacing(), atomic_write(output.path) as file:
        file.write(json.dumps(content, indent=1).encode())


def _claim(options: Namespace, *names: str) -> dict[str, Output]:
    """Return the outputs that these options name, having refused any that must not be written."""
    paths = {name: getattr(options, name) for name in names if getattr(options, name)}
    if len(set(map(os.path.realpath, paths.values()))) < len(paths):
        raise InputError(f"{next(iter(paths.values()))} is given for two outputs")
    given = (getattr(options, name, None) for name in ("data", "input", "model", "leading_model"))
    inputs = list(filter(None, given))
    return {
        n: Output(path, options.command, options.overwrite, inputs) for n, path in paths.items()
    }


def _read_data(options: Namespace, outputs: dict[str, Output], **settings: Any) -> Any:
    """Read DATA, and say what it was."""
    from fourierscat.jobs.labelled import load_labelled

    choices = {name: getattr(options, name) for name in _READING_OPTIONS}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DataWarning)  # the summary says the same
        data = load_labelled(options.data, **choices, **settings)
    for output in outputs.values():
        output.check_apart_from(data.files)
    if options.comm.is_leader:
        lines = data.summary(options.verbose)
        if lines != data.summary(in_full=True):
            lines.append("--verbose gives these lists in full")
        print(f"Read {options.data}", *lines, sep="\n  ", end="\n\n", flush=True)
    return data


def _on_device(transformers: Any, options: Namespace) -> None:
    for each in as_tuple(transformers):
        if options.device is not None and "device" not in each.get_params():
            raise InputError(
                f"--device is for scattering; {type(each).__name__} runs on the processor"
            )
        each.set_params(n_jobs=options.jobs, **{"device": options.device} if options.device else {})


def _load_model(path: str, options: Namespace) -> Any:
    from fourierscat.learn.model_file import load

    model = load(path)
    if not hasattr(model, "classes_"):
        raise InputError(f"{path} holds a {type(model).__name__}, not a classifier")
    if "device" in options:
        _on_device(model.features_, options)
    return model.set_params(n_jobs=options.jobs)


def _data_and_preset(options: Namespace, outputs: dict[str, Output]) -> tuple[Any, Any]:
    from fourierscat.presets import preset

    window = options.window or (options.preset and preset(options.preset).window)
    data = _read_data(options, outputs, window=None if isinstance(window, str) else window)
    name = options.preset or ("audio" if data.is_audio else "sensors")
    model = preset(name).set_params(n_jobs=options.jobs)
    if data.is_audio and not as_tuple(model.features)[0].takes_recordings:
        raise InputError(f"the {name} preset is for series; {options.data} holds recordings")
    if options.n_features is not None:
        model.set_params(n_features=options.n_features, selector=model.selector or "ridge")
    given = {
        "classifier": options.classifier,
        "selector": options.selector,
        "random_state": options.seed,
        "window": options.window,
        "hop": options.hop,
    }
    given |= {name: getattr(options, name) for name in _BAND_OPTIONS}
    model.set_params(**{k: None if v == "none" else v for k, v in given.items() if v is not None})
    _on_device(model.features, options)
    options.preset = name
    return data, model


def _demo(options: Namespace) -> None:
    from fourierscat.jobs.demo import SONGS, demo

    print(
        f"Synthesising {', '.join(SONGS)} in noise, and training a forest on their features...",
        flush=True,
    )
    result = demo(options.output, options.jobs, options.overwrite)
    print(f"Held-out accuracy: {result.scores['accuracy']:.1%} on {len(result.y)} clips")
    print(f"Wrote {options.output}")


def _job_settings(options: Namespace) -> dict[str, Any]:
    settings = {name: getattr(options, name) for name in ("overwrite", "journal", "comm")}
    return settings | {"progress": True}


def _extract(options: Namespace) -> int:
    from fourierscat.jobs.extract import extract

    parameters = Parameters(**_parameters(options))
    summary = extract(
        options.inputs, options.output, parameters,
        window=options.window, hop=options.hop, **_job_settings(options),
    )  # fmt: skip
    if parameters.sample_rate is None and summary.n_files and options.comm.is_leader:
        print(f"Sample rate: {summary.sample_rate:.0f} Hz, chosen to hold every file")
    return _summarize(summary, options)


def _describe(options: Namespace) -> None:
    from fourierscat.jobs.describe import describe_model, describe_parameters

    if options.model is None:
        print(
            describe_parameters(Parameters(**_parameters(options)), options.duration, options.bands)
        )
    else:
        print(describe_model(_load_model(options.model, options), options.top))


def _plot(options: Namespace) -> None:
    from fourierscat.fourier.transformer import FourierScattering
    from fourierscat.jobs.picture import picture, read_excerpt
    from fourierscat.plots.figures import check_picture_path, save_figure

    check_picture_path(options.output)
    output = _claim(options, "output")["output"]
    clip = options.input and read_excerpt(options.input, options.start, options.duration)
    title = (options.input or "") + (f", from {options.start:g} s" if options.start else "")
    scattering = FourierScattering(**_parameters(options))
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

    outputs = options.comm.on_leader(lambda: _claim(options, "output"))
    own_outputs = outputs if options.comm.is_leader else {}
    data, model = options.comm.on_every_rank(lambda: _data_and_preset(options, own_outputs))
    model = train(data, model, options.comm)
    options.comm.on_leader(write)
    if options.comm.is_leader:
        n_cases = len(training_cases(data).labels)
        print(
            f"Wrote {options.output}: the {options.preset} preset, trained on {n_cases:,} cases of "
            f"{len(model.classes_)} classes, with {len(model.feature_importances_):,} features"
            + "; the test split was left out"
            * (n_cases < len(data.labels))
        )


def _evaluate(options: Namespace) -> None:
    from fourierscat.jobs.evaluate import cross_validate, make_folds, score_model
    from fourierscat.jobs.predict import channels_of
    from fourierscat.jobs.reports import rows as text

    outputs = _claim(options, "json", "report")
    if path := options.model or options.leading_model:
        if given := [n for n in (*_MODEL_OPTIONS, "channels") if getattr(options, n) is not None]:
            raise InputError(
                f"--{given[0].replace('_', '-')} cannot change a model that is trained"
            )
        model = _load_model(path, options)
        data = _read_data(options, outputs, window=model.window_, model=channels_of(model))
        result = score_model(data, model)
    else:
        data, model = _data_and_preset(options, outputs)
        result = cross_validate(data, model, make_folds(data, options.folds))
    title = f"{path or f'The {options.preset} preset'} on {options.data}"
    if options.json:
        _write_json(outputs["json"], result.to_json() | {"data": data.summary(in_full=True)})
    if options.report:
        from fourierscat.jobs.reports.page import write_report

        with outputs["report"].replacing():
            write_report(result, options.report, title, data.summary(options.verbose))
    print(f"{title}: {len(result.y):,} cases, scored by {result.method}", *result.notes, sep="\n")
    print(
        "",
        text.aligned(text.class_rows(result)),
        "",
        text.aligned(text.score_rows(result)),
        sep="\n",
    )


def _predict(options: Namespace) -> int:
    from fourierscat.jobs.detect import detect
    from fourierscat.jobs.predict import predict

    detection = {name: getattr(options, name) for name in _DETECTION_OPTIONS if name in options}
    if detection and "window" not in detection and detection != {"format": "csv"}:
        raise InputError(f"--{next(iter(detection))} is for detection, which needs --window")
    model = options.comm.on_every_rank(lambda: _load_model(options.model, options))
    options.comm.on_leader(lambda: check_output(options.output, [options.model]))
    common = _job_settings(options)
    if "window" in detection:
        if detection["window"] is None:
            detection["window"] = model.window_ or 3.0
        summary = detect(model, options.inputs, options.output, **detection, **common)
    else:
        summary = predict(
            model,
            options.inputs,
            options.output,
            top=options.top,
            interpolate=options.interpolate,
            **common,
        )
    return _summarize(summary, options)


def _compare(options: Namespace) -> None:
    from fourierscat.jobs.compare import compare, standard_variants
    from fourierscat.jobs.evaluate import make_folds
    from fourierscat.jobs.reports import rows as text
    from fourierscat.plots import plot_comparison
    from fourierscat.plots.figures import check_picture_path, new_figure, save_figure

    check_picture_path(options.output)
    outputs = _claim(options, "output", "json")
    data = _read_data(options, outputs)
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
    figure = new_figure(8, 4.5)
    plot_comparison(rows, ax=figure.add_subplot())
    with outputs["output"].replacing():
        save_figure(figure, options.output)
    print("", text.aligned(text.comparison_rows(rows)), "", f"Wrote {options.output}", sep="\n")


_COMMANDS: dict[str, Any] = {
    "demo": _demo,
    "extract": _extract,
    "describe": _describe,
    "plot": _plot,
    "train": _train,
    "evaluate": _evaluate,
    "predict": _predict,
    "compare": _compare,
}
