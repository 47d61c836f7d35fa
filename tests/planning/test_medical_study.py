"""studies/medical.yaml shows the models the paper's images, and loads each only a few times."""

import pytest
import transformers as hf

import architectures
from local_model import photo
from project import REPOSITORY, closed_project, items_of
from specs import spec_of
from synthetic import plan_of
from vlmcal.data.questions import questions_of
from vlmcal.engine.shard import ShardRun
from vlmcal.planning.loads import plan_loads
from vlmcal.planning.shards import plan_model_jobs
from vlmcal.strategies.asking import list_asks
from vlmcal.study.loading import load_study

STUDY = load_study(REPOSITORY / "studies/medical.yaml")


def jobs_on_the_demo(study):
    """Every shard has an image of every data set, as it has with the real ones."""
    items = items_of(REPOSITORY / "demo/questions.csv", format="scikit_image")
    models = {name: spec_of(revision=name, max_side=None) for name in study.models}
    jobs = plan_model_jobs(study, dict.fromkeys(study.datasets, items), models)
    return jobs, questions_of(items, study.shards)


def test_each_model_is_loaded_once_for_each_shard():
    jobs, _ = jobs_on_the_demo(STUDY)
    assert (len(jobs), len(plan_loads(jobs))) == (8 * 3 * 4 * 3, 8 * 4)


@pytest.mark.parametrize("keep_size", [True, False])
def test_a_perturbed_view_gets_the_tiles_of_its_clean_image(tmp_path, keep_size):
    """Without `keep_size`, InternVL's own tiling differs for some of the same views."""
    perturbation = STUDY.perturbation if keep_size else type(STUDY.perturbation)()
    jobs, questions = jobs_on_the_demo(STUDY.model_copy(update={"perturbation": perturbation}))
    job = next(job for job in jobs if job.rule == "perturb")
    views = list(dict.fromkeys(ask.request.view for ask in list_asks(questions, job.settings)))[:20]
    clean = photo().resize((560, 450))
    run = ShardRun(job.settings.model, tmp_path, lambda _: clean, tmp_path, None)
    tiler = hf.GotOcr2ImageProcessor(size={"height": 448, "width": 448}, crop_to_patches=True)

    def tiles(image):
        return tiler.get_number_of_image_patches(image.height, image.width, {})

    assert {view.max_side for view in views} == {None}
    assert ({tiles(run._load(view)) for view in views} == {tiles(clean)}) == keep_size


def test_a_study_whose_model_would_tile_its_views_otherwise_is_warned(
    tmp_path, tiny_folder, capsys
):
    tiling = architectures.save(architectures.internvl, tmp_path / "internvl")
    for folder, perturbation, is_warned in [
        (tiling, {}, True),
        (tiling, {"keep_size": True}, False),
        (tiling, {"keep_size": False}, False),
        (tiling, {"preset": "vase"}, False),
        (tiny_folder, {}, False),
    ]:
        plan_of(closed_project(tmp_path, folder, hallucination=["vase"], perturbation=perturbation))
        assert ("keep_size: true" in capsys.readouterr().err) == is_warned
