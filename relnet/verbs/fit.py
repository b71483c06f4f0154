"""Learn a label from a database."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from relnet.model.artifact import ModelArtifact
from relnet.model.influence import Influence, sampled_examples
from relnet.model.model import Model
from relnet.model.profile import Profile, profile_of
from relnet.model.storage.archive import check_model_destination
from relnet.network.cluster import check_agreement, is_first_process
from relnet.sources.database import check_into
from relnet.training.checkpoint import Checkpoint, checkpoint_of
from relnet.training.fitting import FitResult, Training
from relnet.training.folds import Fold, Holdout
from relnet.training.held_out import HeldOut
from relnet.verbs.job import Job, deadline_of, locate, prepare
from relnet.verbs.near_perfect import note_near_perfect_score
from relnet.verbs.options import Options, public_verb
from relnet.verbs.predict import predict
from relnet.verbs.processes import joined_cluster
from relnet.verbs.scores import summarise


@public_verb
def fit(options: Options) -> Model:
    """Learn a label from the target's rows in which it is not NULL.

    Settings that are not given come from the TOML file, if there is one. The model is saved only
    if `model` names a file.

    Parameters
    ----------
    {parameters}

    Returns
    -------
    Model
        The fitted model, with its scores on held-out rows as `metrics`.

    Examples
    --------
    With the database that `relnet.demo("musk1")` writes:

    >>> model = relnet.fit("musk1.db", target="molecule", label="is_musk", model="model.relnet")
    >>> model.metrics["auroc"] > 0.7
    True
    """
    location, settings = locate(options.database, options.task_keywords)
    deadline = deadline_of(settings)
    model_file = None if options.save_to is None else Path(options.save_to)

    with joined_cluster(options):
        # A destination that cannot be written must fail now, and not after training.
        if model_file is not None and is_first_process():
            check_model_destination(model_file)
        if options.into is not None:
            check_into(location, options.into)

        job = prepare(location, settings, memory_limit=options.memory_limit)
        check_agreement(job.digest)
        checkpoint = None if model_file is None else Checkpoint(model_file, job.digest)
        model = fit_job(job, deadline, checkpoint)
        # `predict` needs the memory that these hold.
        del job, checkpoint

    if model_file is not None and is_first_process():
        model.save(model_file)
        checkpoint_of(model_file).unlink(missing_ok=True)
    if options.into is not None:
        predict(location, model, into=options.into, memory_limit=options.memory_limit)
    return model


def fit_job(job: Job, deadline: float = math.inf, checkpoint: Checkpoint | None = None) -> Model:
    """Fit a model to all the examples of a job."""
    examples = job.examples
    all_examples = np.arange(len(examples), dtype=np.int32)
    fold = Fold(training=all_examples, test=all_examples[:0])
    training = Training(job.arrays, examples, job.task, job.architecture, [fold], job.settings.seed)
    result = training.fit(0, deadline, checkpoint)
    note_near_perfect_score(job, training, result)

    n_members = len(result.ensemble.members)
    scored_on = _describe_scored(job, result.holdout)
    summary = summarise(
        job, n_members, scored_on, result.holdout.scored_folds(), result.predictions
    )
    plan = job.arrays.plan
    trained_until = None
    if plan.forecast and examples.cutoffs is not None:
        trained_until = int(examples.cutoffs.max()) + plan.forecast.horizon
    artifact = ModelArtifact(
        plan=plan,
        architecture=job.architecture,
        config=training.network.config,
        ensemble=result.ensemble,
        summary=replace(summary, curve=tuple(result.curve)),
        held_out=HeldOut.of(result, examples),
        trained_on=np.unique(examples.fingerprints),
        trained_until=trained_until,
        profile=_profile(job, training, result),
    )
    return Model(artifact, training.network)


def _profile(job: Job, training: Training, result: FitResult) -> Profile:
    # The fit's own scorer is compiled already, for the examples that were held out.
    examples = result.scored_examples[sampled_examples(len(result.scored_examples))]
    predictor = training.predictor(result.ensemble)
    influence = Influence(predictor, training.scorer, examples, result.predictions)
    by_path = {node.path: influence.of_path(node.path) for node in job.arrays.plan.nodes[1:]}
    return profile_of(job.arrays, result.ensemble.encoders, by_path)


def _describe_scored(job: Job, holdout: Holdout) -> str:
    if holdout.is_by_time:
        return "latest examples, by a member that learned only from earlier ones"
    words = "held-out rows, each by a member that never saw it"
    if job.arrays.plan.forecast:
        return (
            f"{words}. There is too little history to test by date, so that member learned from "
            "the same and later windows, and the scores may be too high"
        )
    if job.arrays.plan.is_timed:
        return f"{words}. They are drawn at random, because their dates cannot be split"
    return words
